"""How a model is built, and on which clock each of a sample's values then appears.

Clock 0 is the one in which the core accepts the sample. No schedule changes a result.
"""

import operator
from dataclasses import dataclass, replace
from functools import cached_property, reduce

from cmac_fpga.golden.config import Config
from cmac_fpga.golden.errors import CmacError, suggest
from cmac_fpga.golden.hash_constants import fnv_rounds
from cmac_fpga.golden.linear import signed_digits

SCHEDULES = ("streaming", "shallow", "serial")
MAX_GATEWARE_WEIGHTS = 1 << 21
DEFAULT_LANES = 4
"""The most that a model gets when it must be serial and no count is given."""
PRODUCT = 2
"""Clocks through a multiplier with registers on both sides."""


def ceil_log2(count: int) -> int:
    return (count - 1).bit_length()


def sum_clock(operand_clocks: list[int], levels: int) -> int:
    """When a registered sum can be ready, with `levels` of two-input adders in each clock."""
    return -(-ceil_log2(sum(1 << levels * clock for clock in operand_clocks)) // levels)


@dataclass(frozen=True)
class Schedule:
    """The stages that all schedules share: from a sample to the weights that it reads."""

    config: Config
    lanes: int
    deep: bool
    """Short stages, for a fast clock."""

    @staticmethod
    def of(config: Config, name: str | None = None, lanes: int | None = None) -> "Schedule":
        """A schedule by name. Fewer lanes than tilings imply the serial one."""
        tilings = config.grids
        if config.weight_count > MAX_GATEWARE_WEIGHTS:
            raise CmacError(
                f"this model has {config.weight_count:,} weights and gateware takes at most "
                f'{MAX_GATEWARE_WEIGHTS:,}; use wider tiles, or addressing = "salted"'
            )
        if config.serial_only and name is None:
            name, lanes = (
                "serial",
                lanes or max(n for n in lane_counts(config) if n <= DEFAULT_LANES),
            )
        name = name or ("streaming" if lanes in (None, tilings) else "serial")
        if name not in SCHEDULES:
            raise CmacError(f"unknown schedule {name!r}; {suggest(name, SCHEDULES)}")
        if config.serial_only and name != "serial":
            raise CmacError(
                f"the {name} schedule takes one table with box fields and the delta rule, and "
                f"this model sets {', '.join(config.serial_only)}; use the serial one, or fit "
                "with --min-rate 100M"
            )
        allowed = lane_counts(config) if name == "serial" else [tilings]
        if lanes is not None and lanes not in allowed:
            choices = ", ".join(map(str, allowed))
            raise CmacError(
                f"{tilings} tilings on the {name} schedule take {choices} lanes, not {lanes}"
            )
        from cmac_fpga.golden.composed_schedule import Composed  # both build on this module
        from cmac_fpga.golden.general_schedule import General

        if config.composition:
            return Composed(config, lanes or 1, deep=True)
        if name == "serial":
            return (General if config.serial_only else Serial)(config, lanes or 1, deep=True)
        return Streaming(config, tilings, deep=name == "streaming")

    @property
    def core(self) -> "Schedule":
        """That of the one table under a composition; otherwise this schedule."""
        return self

    def __str__(self) -> str:
        return f"the {self.name} schedule with {self.lanes} lane{'s' * (self.lanes > 1)}"

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def interval(self) -> int:
        """Clocks from one sample to the next."""
        raise NotImplementedError

    @property
    def step(self) -> int:
        raise NotImplementedError

    @property
    def write(self) -> int:
        """When the first group of tilings has its weights written."""
        raise NotImplementedError

    @property
    def latency(self) -> int:
        """Clocks from a sample's acceptance to its prediction."""
        raise NotImplementedError

    @property
    def readout(self) -> int:
        """Clocks from a read's acceptance to its weights."""
        raise NotImplementedError

    @property
    def commit(self) -> int:
        """A reset before this clock drops the update; after it, the update is applied whole."""
        return self.write

    @property
    def brief(self) -> int:
        return 0

    @property
    def period(self) -> int:
        """Clocks from one update to the next."""
        return self.interval + self.brief

    @property
    def host_write(self) -> int:
        return self.write

    @property
    def replay(self) -> int:
        """The extra clocks that a saturating sample costs."""
        return 0

    @property
    def identity(self) -> str:
        """Equal for schedules whose gateware differs only in its power-up rate and fingerprint."""
        config = self.config
        words = [
            replace(f, zero=0, unit=0, high=0, origin=0, period=0) for f in config.input_formats
        ]
        derived = dict.fromkeys(("inputs", "outputs", "layers", "lines"), True)
        settings = config.model_dump(exclude=config.adjustable | derived)
        shapes = (config.geometry, config.linear_terms, config.cell_words, list(config.knobs))
        shapes += (config.program, config.core.input_formats) if config.composition else ()  # type: ignore[assignment]
        return repr((self.name, self.lanes, settings, words, shapes, config.arithmetic))

    @property
    def groups(self) -> int:
        """Tiling t is in group t // lanes and lane t % lanes. Groups follow a clock apart."""
        return self.config.grids // self.lanes

    @property
    def bank_depth(self) -> int:
        return self.groups * self.config.cells

    @property
    def levels(self) -> int:
        """Adders in series within one clock."""
        return 2 if self.deep else 3

    @cached_property
    def position(self) -> int:
        formats = self.config.input_formats
        bent = 3 + PRODUCT if any(f.bends for f in formats) else 0
        return max(1 + any(f.scaled for f in formats), bent, self.linear - 2)

    @cached_property
    def linear(self) -> int:
        """When the linear term is ready: never after the weights."""
        counts = [sum(len(signed_digits(s)) for s in t.slopes) for t in self.config.linear_terms]
        return max((sum_clock([1] * (count + 1), self.levels) + 1 for count in counts), default=0)

    @property
    def tile(self) -> int:
        return self.position + (self.deep if self.config.regular else 2)

    @cached_property
    def address(self) -> int:
        if self.config.addressing == "fnv1a":
            return self.tile + len(fnv_rounds(self.config))
        if self.config.addressing == "direct":
            by_slot = zip(*self.config.geometry.strides, strict=True)
            rows = sum(reduce(operator.or_, s).bit_count() for s in by_slot) + (self.groups > 1)
            if not self.config.regular:
                return max(self.tile + 1, sum_clock([self.tile] * (rows + 1), self.levels))
            if not self.deep:
                return self.tile + 1
            return max(self.tile, sum_clock([self.position] * rows, self.levels)) + 1
        return self.tile + 1

    @property
    def weights(self) -> int:
        return self.address + 1 + self.deep

    @property
    def drain(self) -> int:
        """Idle clocks after which nothing is in flight."""
        return self.write + self.groups + 1

    @property
    def queue(self) -> int:
        """Predictions that can wait for a slow reader."""
        return 1 << ceil_log2(-(-self.latency // self.interval) + 3)


def lane_counts(config: Config) -> list[int]:
    return [n for n in range(1, config.grids + 1) if config.grids % n == 0]


class Streaming(Schedule):
    """One lane for each tiling, one sample in each clock.

    The deep pipeline uses hardware multipliers and one copy of the weights. The shallow one
    multiplies in logic and keeps two copies, which suits chips without multipliers or LUT RAM.
    """

    @property
    def name(self) -> str:
        return "streaming" if self.deep else "shallow"

    @property
    def interval(self) -> int:
        return 1

    @property
    def by_parity(self) -> bool:
        """Whether the look-ahead can do without comparing whole addresses."""
        return self.config.regular and self.config.addressing == "direct"

    @property
    def tag(self) -> int:
        """When the look-ahead compares a sample with those before it."""
        return self.address - (self.deep and self.by_parity)

    @property
    def match(self) -> int:
        return self.tag + self.deep

    @property
    def overlap(self) -> int:
        return self.match + max(1, ceil_log2(self.lanes) // 2)

    @property
    def near(self) -> int:
        """Steps this recent come too late for the sum, and join it after the rate."""
        return 4 if self.deep else 3

    @cached_property
    def error(self) -> int:
        """The sum less the target, with every step but the near ones."""
        clock = self.overlap + 2  # a near step's overlap is first multiplied by the rate
        terms = self.lanes + 1 + bool(self.config.lines)
        while True:
            step = clock + self.near - 1
            far = range(self.near + 1, step + self._step_to_write - self.address)
            products = [max(self.overlap, step - k) + 1 for k in far]
            if sum_clock([self.weights] * terms + products, self.levels) <= clock:
                return clock
            clock += 1

    @property
    def step(self) -> int:
        return self.error + self.near - 1

    @property
    def _step_to_write(self) -> int:
        """A wide core takes a clock more to learn whether any weight saturated."""
        return 0 if not self.deep else 2 if self.lanes * len(self.config.outputs) <= 8 else 3

    @property
    def write(self) -> int:
        return self.step + self._step_to_write

    @property
    def depth(self) -> int:
        """How many earlier samples' writes a sample's read can miss."""
        return self.write - self.address - 1

    @property
    def latency(self) -> int:
        return self.write + (not self.deep)

    @property
    def readout(self) -> int:
        return self.latency

    @property
    def replay(self) -> int:
        return self.write + 1


class Serial(Schedule):
    """One sample at a time: read every group, find the step, write every group."""

    @property
    def name(self) -> str:
        return "serial"

    @property
    def readout(self) -> int:
        """The first group's sum."""
        return sum_clock([self.weights] * self.lanes, self.levels)

    @property
    def error(self) -> int:
        return self.readout + self.groups

    @property
    def step(self) -> int:
        return self.error + 2

    @property
    def write(self) -> int:
        return self.step + 1

    @property
    def holds_in_block_ram(self) -> bool:
        """Where the weights as read wait for the step; a few groups are cheaper in logic."""
        return self.groups > 4

    @property
    def commit(self) -> int:
        return self.error

    @property
    def host_write(self) -> int:
        return self.address

    @property
    def latency(self) -> int:
        return self.error + 2

    @property
    def interval(self) -> int:
        """The next sample's first read follows this one's last write, and it keeps its inputs
        until its step is known."""
        return max(self.write + self.groups - self.address, self.step)
