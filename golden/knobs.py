"""Settings that the gateware takes at run time, as integers."""

import math
from typing import NamedTuple

from cmac_fpga.golden.formats import Arithmetic, Word
from cmac_fpga.golden.settings import Settings

GUARDS = ("leak", "dead_zone", "weight_limit")


class Knob(NamedTuple):
    word: Word
    code: int
    """What it holds at power-up."""


def halvings(share: float) -> int:
    """k for the nearest share of 2**-k, and 0 for none."""
    return round(-math.log2(share)) if share else 0


def guard_knobs(settings: Settings, arithmetic: Arithmetic) -> dict[str, Knob]:
    word, knobs = arithmetic.weight, {}
    magnitude = Word(word.bits - 1, signed=False)
    if settings.leak is not None:
        knobs["leak"] = Knob(Word(4, signed=False), halvings(settings.leak))
    if settings.dead_zone is not None:
        knobs["dead_zone"] = Knob(magnitude, round(settings.dead_zone * 2 * word.high))
    if settings.weight_limit is not None:
        limit = settings.weight_limit * word.high / (arithmetic.tilings << arithmetic.headroom)
        knobs["weight_limit"] = Knob(magnitude, min(math.ceil(limit), word.high))
    return knobs
