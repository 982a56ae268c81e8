"""The sequential algorithm: predict, update, next sample. It knows nothing of pipelines."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy.typing import NDArray

from cmac_fpga.golden.batch import checked_batch, checked_knobs
from cmac_fpga.golden.config import Config
from cmac_fpga.golden.delta_rule import delta_loop
from cmac_fpga.golden.formats import MAX_SHIFT, Counters, Ints, Op, Rate, Reals
from cmac_fpga.golden.hash_unit import HashUnit, address
from cmac_fpga.golden.quantizer import Quantizer, activate, quantize
from cmac_fpga.golden.rule_constants import Rule
from cmac_fpga.golden.rules import Controls, Longs, rule_loop

CHUNK_COORDINATES = 75_000
"""Samples go through the blocks in chunks that stay in the processor's cache. No power of two,
whose rows would all compete for the same cache sets."""


class Blocks(NamedTuple):
    """A configuration as plain arrays, so that compiled loops can take it."""

    quantizer: Quantizer
    hash_unit: HashUnit
    rule: Rule
    constant: NDArray[np.bool_]
    lines: Longs
    """By output: the linear term's shift, constant and slopes."""
    plain: bool
    """Box fields and the delta rule, which have a faster loop."""

    @classmethod
    def of(cls, config: Config) -> "Blocks":
        lines = [(term.shift, term.constant, *term.slopes) for term in config.linear_terms]
        return cls(
            Quantizer.of(config),
            HashUnit.of(config),
            Rule.of(config),
            np.array(config.geometry.constant),
            np.array(lines, np.int64).reshape(len(lines), 2 + len(config.inputs)),
            not config.serial_only,
        )


@njit(cache=True)
def add_lines(lines: Longs, maps: Longs, high: int, codes: Ints, totals: NDArray[Any]) -> None:
    for o in range(len(lines)):
        for n in range(len(codes)):
            total = lines[o, 1]
            for i in range(len(maps)):
                total += lines[o, 2 + i] * (max(maps[i, 0], min(codes[n, i], maps[i, 1])) - maps[i, 0])
            totals[n, o] += max(-high - 1, min(total >> lines[o, 0], high))


@register_jitable
def operate(
    blocks: Blocks,
    weights: Ints,
    codes: Ints,
    values: Ints,
    c: Controls,
    totals: Longs,
    steps: Ints,
) -> tuple[int, int]:
    """Add the samples' sums to `totals`, fill `steps`, and count the clamps and saturations."""
    quantizer, rule = blocks.quantizer, blocks.rule
    positions, coordinates, clamps = quantize(quantizer, codes)
    addresses = address(blocks.hash_unit, coordinates)
    if len(blocks.lines):
        add_lines(blocks.lines, quantizer.maps, rule.high, codes, totals)
    if blocks.plain:
        shift = rule.base_shift + c.shift
        return clamps, delta_loop(
            weights, addresses, values, c.op, c.mantissa, shift, rule.high, totals, steps
        )
    activations = activate(quantizer, positions, coordinates)
    return clamps, rule_loop(
        weights, addresses, activations, blocks.constant, values, rule, c, totals, steps
    )


@dataclass(frozen=True)
class Trace:
    """Every intermediate value of one operation on the table."""

    op: Op
    coordinates: Ints
    addresses: Ints
    activations: Ints
    total: Longs
    prediction: Ints
    step: Ints
    read: Ints
    written: Ints
    saturated: bool


def chunk_rows(config: Config) -> int:
    return max(16, CHUNK_COORDINATES // (config.grids * config.geometry.slots))


class Learner:
    """The golden model. It learns in place: `weights` is the array that it was given."""

    def __init__(self, config: Config, weights: Ints | None = None) -> None:
        if weights is None:
            weights = np.zeros(config.table_shape, np.int32)
        if weights.shape != config.table_shape or not weights.flags.c_contiguous:
            raise ValueError(f"weights must be a contiguous {config.table_shape} array")
        self.config, self.weights, self.counters = config, weights, Counters()
        self.rate, self.knobs = config.arithmetic.rate(config.rate), config.knob_codes
        self._blocks, self._learned = Blocks.of(config), 0

    def run(self, codes: Ints, values: Ints | None = None, op: Op = Op.PREDICT) -> Ints:
        """Take the samples in order. Each prediction is made before that sample's update."""
        return self._clamp(self._run(codes, values, op, self.rate)[0])

    def snapshot(self) -> Ints:
        return self.weights.copy()

    def restart(self) -> None:
        """What a reset, a clear or the host's write of a weight does to the rate's schedule."""
        self._learned = 0

    def trace(self, codes: Ints, values: Ints, op: Op, rate: Rate) -> Trace:
        """Run one sample."""
        positions, coordinates, _ = quantize(self._blocks.quantizer, codes[None].astype(np.int32))
        addresses = address(self._blocks.hash_unit, coordinates)[:, 0]
        active = np.arange(self.config.grids), addresses
        read, saturations = self.weights[active], self.counters.saturations
        totals, steps = self._run(codes[None], values[None], op, rate)
        return Trace(
            op=op,
            coordinates=coordinates[:, :, 0],
            addresses=addresses,
            activations=activate(self._blocks.quantizer, positions, coordinates)[:, 0],
            total=totals[0].copy(),
            prediction=self._clamp(totals)[0],
            step=steps[0],
            read=read,
            written=self.weights[active],
            saturated=self.counters.saturations > saturations,
        )

    def _run(self, codes: Ints, values: Ints | None, op: Op, rate: Rate) -> tuple[Longs, Ints]:
        """The unclamped sums and the steps."""
        codes, values = checked_batch(self.config, codes, values)
        knobs = checked_knobs(self.config, self.knobs)
        totals, steps = np.zeros(values.shape, np.int64), np.zeros(values.shape, np.int32)
        start, most = 0, chunk_rows(self.config)
        while start < len(codes):
            halvings, left = self._annealing()
            rows = slice(start, min(start + min(most, left if op else most), len(codes)))
            controls = Controls(int(op), rate.mantissa, min(rate.shift + halvings, MAX_SHIFT), **knobs)
            clamps, saturations = operate(
                self._blocks, self.weights, codes[rows], values[rows], controls, totals[rows], steps[rows]
            )
            self.counters.clamps += clamps
            self.counters.saturations += saturations
            self._learned += (rows.stop - start) * (op != Op.PREDICT)
            start = rows.stop
        self.counters.samples += len(codes)
        return totals, steps

    def _annealing(self) -> tuple[int, int]:
        """How often the schedule has halved the rate, and the updates until it does so again."""
        after = self.config.anneal_after
        halvings = (self._learned // after).bit_length() if after else 0
        if after and halvings < self.config.anneal_halvings:
            return halvings, (after << halvings) - self._learned
        return min(halvings, self.config.anneal_halvings), CHUNK_COORDINATES

    def _clamp(self, totals: Longs) -> Ints:
        word = self.config.arithmetic.weight
        return totals.clip(word.low, word.high, out=totals).astype(np.int32)


class FloatLearner:
    """Float mode, for box fields and the delta rule at a steady rate: the same cells and loop,
    with the exact rate, no rounding and no limits."""

    def __init__(self, config: Config) -> None:
        assert self.suits(config)
        self.config, self.weights = config, np.zeros(config.table_shape)
        self._blocks = Blocks.of(config)

    @staticmethod
    def suits(config: Config) -> bool:
        return not (config.serial_only or config.stateful)

    def run(self, codes: Ints, values: Reals | None = None, op: Op = Op.PREDICT) -> Reals:
        config, blocks = self.config, self._blocks
        codes, given = checked_batch(config, codes, values, np.float64)
        totals, steps = np.zeros((2, *given.shape))
        if config.lines:
            add_lines(blocks.lines, blocks.quantizer.maps, blocks.rule.high, codes, totals)
        rule = (int(op), config.rate / config.tilings, None, None)
        for start in range(0, len(codes), chunk_rows(config)):
            rows = slice(start, start + chunk_rows(config))
            addresses = address(blocks.hash_unit, quantize(blocks.quantizer, codes[rows])[1])
            delta_loop(self.weights, addresses, given[rows], *rule, totals[rows], steps[rows])
        return totals
