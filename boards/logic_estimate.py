"""How many logic cells a design takes, from its structure."""

import numpy as np

from cmac_fpga.golden import hash_constants
from cmac_fpga.golden.schedule import Schedule, Streaming
from cmac_fpga.hdl.device import Design
from cmac_fpga.hdl.multiplier import row_count
from cmac_fpga.hdl.rate import MAX_MANTISSA

COSTS = {
    "ice40": [1690, 3.42, 0.73, 1.22, 1.49, 1.44, 0.87, 1.0],
    "ecp5": [1681, 0.0, 1.11, 0.71, 0.9, 1.5, 0.4, 0.74],
}
"""Cells for each unit of `sizes`, fitted by least squares to what Yosys and nextpnr made of drawn
designs. tests/test_boards.py checks them on other designs."""


def logic_cells(design: Design, family: str, multiplexed: int) -> int:
    return round(float(np.dot(COSTS[family], sizes(design, family, multiplexed))))


def sizes(design: Design, family: str, multiplexed: int) -> list[float]:
    """In turn: the link and registers, a sample's bits, the lanes' arithmetic, addressing, the
    overlap, multipliers and their sums, delay registers, and `multiplexed` RAM outputs."""
    s, config = design.schedule, design.schedule.config
    arithmetic, outputs, bits = config.arithmetic, len(config.outputs), config.weight_bits
    word, address = outputs * bits, max(1, (s.bank_depth - 1).bit_length())
    sample = word + sum(f.word.bits for f in config.input_formats)
    error, step = arithmetic.error.bits, arithmetic.step.bits
    products = 0 if design.multiplier_blocks else outputs * _product(bits, 1 << bits)
    scalers = [f for f in config.input_formats if f.scaled]
    if not (isinstance(s, Streaming) and s.deep):
        products += sum(f.word.bits * (f.multiplier.bit_count() - 1) for f in scalers)
        products += outputs * (_product(error, MAX_MANTISSA) + 7 * error)
    overlap = delays = 0.0
    if isinstance(s, Streaming):
        direct = config.addressing == "direct"
        tag = len(config.inputs) if direct else address
        overlap = s.depth * s.lanes * (2 + tag / 1.5)
        overlap += direct * s.depth * len(config.inputs) * (config.positions.bit_length() + 4)
        delays = s.lanes * (address + direct * tag) * s.depth + sample * s.write
        if s.deep:
            lanes = s.lanes * (7 * word + 2 * address + 20)
            products += outputs * (s.depth * error + (s.near + 5) * (error + 11))
        else:
            lanes = s.lanes * (5 * word + 2 * address)
            products += outputs * s.depth * (_product(step, s.lanes) + error)
            products += outputs * s.near * (_product(step, MAX_MANTISSA * s.lanes) + error)
    else:
        lanes = s.lanes * (5 * word + 2 * address)
        in_logic = s.groups if s.groups <= 4 else 0
        delays = s.lanes * (3 * address + 1.5 * in_logic * (word + address)) + 4 * word
        lanes += (family == "ecp5" and in_logic > 1) * s.lanes * (word + address)
    return [1, sample, lanes, _addressing(s, address), overlap, products, delays, multiplexed]


def _product(bits: int, largest: int) -> int:
    return (2 * row_count(largest) - 1) * (bits + 2)


def _addressing(s: Schedule, address: int) -> float:
    config = s.config
    coordinates = sum(hash_constants.coordinate_bits(config))
    tables = 1 + s.groups / 8 if s.groups > 1 else 0  # a lane's constants change with the group
    lane = len(config.inputs) * config.tile_bits * (0.3 + tables)
    if config.addressing == "direct":
        rows = sum(stride.bit_count() for stride in hash_constants.strides(config))
        return s.lanes * (lane + address * (1 + len(config.inputs) / 4)) + rows * address
    if config.addressing == "fnv1a":
        rounds = hash_constants.fnv_rounds(config)
        mixing = sum(1 + multiplier.bit_count() / 2 for _, _, multiplier in rounds)
    else:
        mixing = (config.addressing == "salted") * coordinates * (0.2 + tables / 2)
    return s.lanes * (lane + coordinates + config.address_bits * (1 + mixing))
