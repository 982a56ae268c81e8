"""Tile quantizers: which tile of each tiling a sample falls in."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from cmac_fpga.golden.config import Config
from cmac_fpga.golden.schedule import Schedule, Streaming
from cmac_fpga.hdl.adder_tree import add_now, shifted_copies
from cmac_fpga.hdl.multiplier import block_products
from cmac_fpga.hdl.pipeline import Line, lookup, named, register


def clamped_layout(config: Config) -> data.StructLayout:
    """Each input's distance from the start of its range, in codes."""
    formats = enumerate(config.input_formats)
    return data.StructLayout({f"x{i}": range(max(2, f.last - f.first + 1)) for i, f in formats})


def positions_layout(config: Config) -> data.ArrayLayout:
    bits = max((config.positions - 1).bit_length(), config.tile_bits + 1)
    return data.ArrayLayout(bits, len(config.inputs))


def at_least(value: Value, bound: int) -> Value:
    """value >= bound for an unsigned value, as plain logic: faster than a carry chain."""
    if not 0 < bound < 1 << len(value):
        return Const(bound <= 0)
    result: Value = Const(1)
    for bit in range(len(value)):
        result = value[bit] & result if bound >> bit & 1 else value[bit] | result
    return result


def clamp(m: Module, config: Config, inputs: Any) -> tuple[Value, Value]:
    """The inputs in `clamped_layout`, and whether any was outside its range."""
    distances: Any = Signal(clamped_layout(config))
    outside = []
    for i, form in enumerate(config.input_formats):
        code, word = inputs[f"x{i}"], form.word
        rank = Cat(code[:-1], code[-1] ^ word.signed)
        below = named(m, ~at_least(rank, form.first - word.low), "below")
        above = named(m, at_least(rank, form.last + 1 - word.low), "above")
        inside = code - form.first if form.first else code
        m.d.comb += distances[f"x{i}"].eq(Mux(below, 0, Mux(above, form.last - form.first, inside)))
        outside += [below, above]
    return distances.as_value(), Cat(outside).any()


class Quantizer(wiring.Component):
    """A lane's coordinate is (position + offset) >> tile_bits, and no offset reaches a tile.

    So it is a corner that all lanes share, position >> tile_bits, plus a carry of one bit.

    Clock 1: `inputs`. Clock `position`: `group` in, `positions` out. Clock `tile`: `carries`,
    a mask of lanes for each input.
    """

    inputs: Any
    group: Signal
    positions: Any
    carries: Any

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        config = schedule.config
        super().__init__(
            {
                "inputs": In(clamped_layout(config)),
                "group": In(range(max(2, schedule.groups))),
                "positions": Out(positions_layout(config)),
                "carries": Out(data.ArrayLayout(schedule.lanes, len(config.inputs))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        schedule, config = self._schedule, self._schedule.config
        tile = 1 << config.tile_bits
        carries = []
        for i, offsets in enumerate(config.offsets):
            m.d.comb += self.positions[i].eq(self._position(m, i))
            within = named(m, self.positions[i][: config.tile_bits + 1], "within")[:-1]
            for lane in range(schedule.lanes):
                bounds = [tile - offset for offset in offsets[lane :: schedule.lanes]]
                carries.append(
                    within >= lookup(self.group, bounds)
                    if len(set(bounds)) > 1
                    else at_least(within, bounds[0])
                )
        line = Line(m, Cat(carries), schedule.position, "carries")
        m.d.comb += self.carries.eq(line[schedule.tile])
        return m

    def _position(self, m: Module, index: int) -> Value:
        schedule = self._schedule
        form, distance = schedule.config.input_formats[index], self.inputs[f"x{index}"]
        if not form.scaled:
            product = Line(m, distance, 1, "distance")[schedule.position]
        elif isinstance(schedule, Streaming) and schedule.deep:
            product = add_now(m, block_products(m, distance, Const(form.multiplier)))
        else:
            product = register(m, add_now(m, shifted_copies(distance, form.multiplier)), "scaled")
        return Value.cast(product >> form.shift)
