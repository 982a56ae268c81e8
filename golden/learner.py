"""The sequential algorithm: predict, update, next sample. It knows nothing of pipelines."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cmac_fpga.golden.batch import checked_batch
from cmac_fpga.golden.config import Config
from cmac_fpga.golden.formats import Counters, Ints, Op, Rate, Reals
from cmac_fpga.golden.hash_unit import HashUnit
from cmac_fpga.golden.quantizer import Quantizer

CHUNK_COORDINATES = 75_000
"""Samples go through the blocks in chunks that stay in the processor's cache. No power of two,
whose rows would all compete for the same cache sets."""


@dataclass(frozen=True)
class Trace:
    """Every intermediate value of one sample."""

    coordinates: Ints
    addresses: Ints
    total: NDArray[np.int64]
    prediction: Ints
    step: Ints
    read: Ints
    written: Ints
    saturated: bool


class _Table:
    def __init__(self, config: Config, weights: NDArray[Any]) -> None:
        self.config = config
        self.weights = weights
        self.counters = Counters()
        self._quantizer = Quantizer(config)
        self._hash_unit = HashUnit(config)

    def _run(
        self, codes: Ints, values: NDArray[Any] | None, op: Op, rule: tuple[Any, Any, Any]
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """The unclamped sums and the steps."""
        kind = self.weights.dtype
        codes, values = checked_batch(self.config, codes, values, kind)
        totals, steps = np.empty(values.shape, np.promote_types(kind, np.int64)), 0 * values
        rows = CHUNK_COORDINATES // (self.config.tilings * len(self.config.inputs))
        for start in range(0, len(codes), rows):
            chunk = slice(start, start + rows)
            coordinates, clamps = self._quantizer(codes[chunk])
            self.counters.clamps += clamps
            self.counters.saturations += sequential_loop(
                self.weights,
                self._hash_unit(coordinates),
                values[chunk],
                int(op),
                *rule,
                totals[chunk],
                steps[chunk],
            )
        self.counters.samples += len(codes)
        return totals, steps


class Learner(_Table):
    """The golden model. It learns in place: `weights` is the array that it was given."""

    weights: Ints

    def __init__(self, config: Config, weights: Ints | None = None) -> None:
        if weights is None:
            weights = np.zeros(config.table_shape, np.int32)
        if weights.shape != config.table_shape or not weights.flags.c_contiguous:
            raise ValueError(f"weights must be a contiguous {config.table_shape} array")
        super().__init__(config, weights)
        self.rate = config.arithmetic.rate(config.rate)

    def run(self, codes: Ints, values: Ints | None = None, op: Op = Op.PREDICT) -> Ints:
        """Take the samples in order. Each prediction is made before that sample's update."""
        return self._clamp(self._run(codes, values, op, self._rule(self.rate))[0])

    def snapshot(self) -> Ints:
        return self.weights.copy()

    def trace(self, codes: Ints, values: Ints, op: Op, rate: Rate) -> Trace:
        """Run one sample."""
        coordinates, _ = self._quantizer(codes[None])
        addresses = self._hash_unit(coordinates)[:, 0]
        active = np.arange(self.config.tilings), addresses
        read, saturations = self.weights[active], self.counters.saturations
        totals, steps = self._run(codes[None], values[None], op, self._rule(rate))
        return Trace(
            coordinates=coordinates[:, :, 0],
            addresses=addresses,
            total=totals[0].copy(),
            prediction=self._clamp(totals)[0],
            step=steps[0],
            read=read,
            written=self.weights[active],
            saturated=self.counters.saturations > saturations,
        )

    def _rule(self, rate: Rate) -> tuple[int, int, int]:
        arithmetic = self.config.arithmetic
        return rate.mantissa, arithmetic.base_shift + rate.shift, arithmetic.weight.high

    def _clamp(self, totals: NDArray[np.int64]) -> Ints:
        word = self.config.arithmetic.weight
        return totals.clip(word.low, word.high, out=totals).astype(np.int32)


class FloatLearner(_Table):
    """Float mode: the same cells and loop, with the exact rate, no rounding and no limits."""

    weights: Reals

    def __init__(self, config: Config) -> None:
        super().__init__(config, np.zeros(config.table_shape))

    def run(self, codes: Ints, values: Reals | None = None, op: Op = Op.PREDICT) -> Reals:
        gain = self.config.rate / self.config.tilings
        return self._run(codes, values, op, (gain, None, None))[0]


@njit(cache=True)
def sequential_loop(
    weights: NDArray[Any],
    addresses: Ints,
    values: NDArray[Any],
    op: int,
    gain: Any,
    shift: int | None,
    limit: int | None,
    totals: NDArray[Any],
    steps: NDArray[Any],
) -> int:
    """Fill `totals` and `steps`, update `weights`, and count the samples that saturated.

    `addresses` is overwritten.
    """
    tilings, cells, outputs = weights.shape
    places = addresses.view(np.uint32)  # unsigned indices need no check for negatives
    for t in range(tilings):
        for n in range(len(values)):
            places[t, n] = (t * cells + places[t, n]) * outputs
    saturated = np.zeros(len(values), np.bool_)
    for o in range(outputs):  # each output learns on its own
        table = weights.reshape(-1)[o:]
        for n in range(len(values)):
            total = table[0] * 0
            for t in range(tilings):
                total += table[places[t, n]]
            totals[n, o] = total
            if op == Op.PREDICT.value:
                continue
            step = gain * (values[n, o] - total if op == Op.LEARN.value else values[n, o])
            if shift is not None:
                step = (step + (1 << shift - 1)) >> shift
            steps[n, o] = step
            spread = 0  # the table's words have room to overshoot the limit, for the moment
            for t in range(tilings):
                moved = table[places[t, n]] + step
                table[places[t, n]] = moved
                if limit is not None:
                    spread |= moved + limit + 1
            if limit is not None and spread & ~(2 * limit + 1):
                saturated[n] = True
                for t in range(tilings):
                    table[places[t, n]] = max(-limit - 1, min(table[places[t, n]], limit))
    return int(saturated.sum())
