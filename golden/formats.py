"""Number formats. Saved models depend on every formula here: none may change."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cmac_fpga.golden.errors import CmacError

Ints = NDArray[np.int32]
Reals = NDArray[np.float64]

MANTISSA_BITS = 4
SHIFT_BITS = 3
MAX_SHIFT = (1 << SHIFT_BITS) - 1
COUNTER_BITS = 48


class Op(IntEnum):
    """What a sample asks for. Each one gives a prediction, made before any update."""

    PREDICT = 0
    LEARN = 1  # its value is the target
    CORRECT = 2  # its value is the error


@dataclass
class Counters:
    samples: int = 0
    clamps: int = 0
    """Samples with an input outside its range."""
    saturations: int = 0
    """Samples whose step a weight's limit cut short."""


class Word(NamedTuple):
    bits: int
    signed: bool = True

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(int(name[1:]), name[0] == "s")

    @classmethod
    def holding(cls, magnitude: int) -> Self:
        return cls(magnitude.bit_length() + 1)

    @property
    def low(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def high(self) -> int:
        return self.low + (1 << self.bits) - 1

    def __str__(self) -> str:
        return f"{'s' if self.signed else 'u'}{self.bits}"


class Rate(NamedTuple):
    """The learning rate as the hardware takes it; `Arithmetic` says what it is worth."""

    mantissa: int
    shift: int

    @classmethod
    def from_word(cls, word: int) -> Self:
        return cls(word & (1 << MANTISSA_BITS) - 1, word >> MANTISSA_BITS)

    @property
    def word(self) -> int:
        return self.mantissa | self.shift << MANTISSA_BITS


@dataclass(frozen=True)
class Arithmetic:
    """step = round(error * mantissa / 2**(base_shift + shift)), with ties rounded up."""

    tilings: int
    weight: Word
    """The word of weights, targets, given errors and predictions, which share one unit."""
    base_shift: int

    @classmethod
    def for_model(cls, tilings: int, weight_bits: int, rate: float) -> Self:
        # The rates on offer stop at 15/16 unless the model asks for more: that keeps the step
        # as narrow as a weight, and so within one hardware multiplier.
        shift = MANTISSA_BITS + (tilings - 1).bit_length()
        while round(rate / tilings * 2**shift) >> MANTISSA_BITS:
            shift -= 1
        return cls(tilings, Word(weight_bits), shift)

    @property
    def largest_error(self) -> int:
        return (self.tilings + 1) * -self.weight.low

    @property
    def error(self) -> Word:
        return Word.holding(self.largest_error)

    @property
    def step(self) -> Word:
        """Wide enough for the largest error at the largest rate, so a step is never clipped."""
        largest = (self.largest_error * ((1 << MANTISSA_BITS) - 1) >> self.base_shift) + 2
        return Word(max(Word.holding(largest).bits, self.weight.bits))

    def rate(self, rate: float) -> Rate:
        """The nearest rate on offer."""
        largest = self.value(Rate((1 << MANTISSA_BITS) - 1, 0))
        if 0 < rate < 2:
            for shift in range(MAX_SHIFT, -1, -1):
                mantissa = round(rate / self.value(Rate(1, shift)))
                if 0 < mantissa < 1 << MANTISSA_BITS:
                    return Rate(mantissa, shift)
        smallest = self.value(Rate(1, MAX_SHIFT))
        raise CmacError(f"rate {rate} is outside this model's {smallest:.3g} to {largest:.3g}")

    def value(self, rate: Rate) -> float:
        """The share of an error that one update removes."""
        return self.tilings * rate.mantissa / (1 << self.base_shift + rate.shift)

    def smallest_error(self, rate: Rate) -> int:
        """The least error, of either sign, that still moves a weight."""
        return (1 << self.base_shift + rate.shift - 1) // rate.mantissa + 1


@dataclass(frozen=True)
class InputFormat:
    """code = floor((x - zero) / unit); position = (clamp(code) - first) * multiplier >> shift."""

    word: Word
    zero: float
    unit: float
    high: float
    """The largest x inside the range, whose code is `last`."""
    first: int
    last: int
    multiplier: int = 1
    shift: int = 0

    @classmethod
    def for_real(cls, low: float, high: float, unit: float, positions: int) -> Self:
        """The code is the position, so the gateware needs no scaling and loses no precision."""
        return cls(Word.holding(positions), low, unit, high, 0, positions - 1)

    @classmethod
    def for_word(cls, word: Word, first: int, last: int, positions: int) -> Self:
        codes = last - first + 1
        shift = max(0, 16 + codes.bit_length() - positions.bit_length())
        multiplier = (positions << shift) // codes
        spare = min(shift, (multiplier & -multiplier).bit_length() - 1)
        return cls(word, 0.0, 1.0, last, first, last, multiplier >> spare, shift - spare)

    @property
    def scaled(self) -> bool:
        return self.multiplier != 1


@dataclass(frozen=True)
class OutputFormat:
    """y = zero + code * unit."""

    word: Word
    zero: float
    unit: float

    @classmethod
    def for_range(cls, word: Word, low: float, high: float) -> Self:
        return cls(word, low / 2 + high / 2, (high - low) / 2 / word.high)
