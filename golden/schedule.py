"""How a model is built, and on which clock each of a sample's values then appears.

Clock 0 is the one in which the core accepts the sample. No schedule changes a result.
"""

import operator
from dataclasses import dataclass, replace
from functools import cached_property, reduce

from cmac_fpga.golden.compositions import WORDS_PER_SAMPLE
from cmac_fpga.golden.config import Config
from cmac_fpga.golden.errors import CmacError, suggest
from cmac_fpga.golden.formats import Op
from cmac_fpga.golden.hash_constants import fnv_rounds
from cmac_fpga.golden.linear import signed_digits
from cmac_fpga.golden.program import Do
from cmac_fpga.golden.rule_constants import GAIN_POINT, Rule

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
                f"the {name} schedule takes one table with box fields and the delta rule, and this model sets "
                f"{', '.join(config.serial_only)}; use the serial one, or fit with --min-rate 100e6"
            )
        allowed = lane_counts(config) if name == "serial" else [tilings]
        if lanes is not None and lanes not in allowed:
            choices = ", ".join(map(str, allowed))
            raise CmacError(
                f"{tilings} tilings on the {name} schedule take {choices} lanes, not {lanes}"
            )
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


class General(Serial):
    """The serial schedule with every field and rule. The stages of those not chosen take no clock."""

    @cached_property
    def rule(self) -> Rule:
        return Rule.of(self.config)

    @property
    def activation(self) -> int:
        slots = len(self.config.geometry.shaped_slots)
        return self.tile + 2 + PRODUCT * ceil_log2(slots) if slots else self.weights

    @property
    def operands(self) -> int:
        return max(self.weights, self.activation)

    @property
    def credit(self) -> int:
        return max(self.weights + 2 * self.config.counts_visits, self.activation)

    @property
    def share(self) -> int:
        """When each lane has its share of the step: its activation times its credit."""
        credited = self.config.counts_visits or self.config.rule == "winner"
        return self.credit + PRODUCT * (credited and self.config.shaped)

    @property
    def term(self) -> int:
        """Each lane's weight times its activation."""
        return self.operands + PRODUCT * self.config.shaped

    @property
    def energy(self) -> int:
        """Each lane's part of the gain's denominator."""
        factors = self.share if self.config.rule == "credit" else self.activation
        return factors + PRODUCT * self.config.shaped

    def lanes_summed(self, clock: int) -> int:
        """For the first group, of values that the lanes have on `clock`."""
        return max(clock + 1, sum_clock([clock] * self.lanes, self.levels))

    @property
    def scale(self) -> int:
        """The sum of all activations."""
        return self.lanes_summed(self.activation) + self.groups + 1

    @property
    def divider_bits(self) -> int:
        """Quotient bits in each clock. Where the sweeps take long anyway, a fast clock pays more."""
        return 2 if self.groups <= 8 else 1

    def divided(self, start: int, bits: int) -> int:
        return start + 1 + -(-bits // self.divider_bits)

    @property
    def mean_bits(self) -> int:
        """Of the weights' mean, without its sign."""
        arithmetic = self.config.arithmetic
        return arithmetic.weight.bits - 1 + ceil_log2(arithmetic.reach)

    @property
    def summed(self) -> int:
        return self.lanes_summed(self.term) + self.groups

    @property
    def table(self) -> int:
        """The table's part of the prediction."""
        if not self.config.averaged:
            return self.summed
        return self.divided(max(self.summed, self.scale), self.mean_bits)

    @property
    def gain_operands(self) -> int:
        return max(self.lanes_summed(self.energy) + self.groups, self.scale) + 1

    @property
    def guarded(self) -> bool:
        """Whether some errors count as zero."""
        return self.config.dead_zone is not None or self.config.rule == "margin"

    @property
    def error(self) -> int:
        return self.table + 1 + self.guarded

    @property
    def step(self) -> int:
        scaled = self.error + 1
        if self.rule.gain_bits:
            gain = self.divided(self.gain_operands, self.rule.gain_bits + GAIN_POINT)
            scaled = max(self.error, gain + 1) + PRODUCT
        return max(scaled + 2, self.share + self.groups + 1)

    @property
    def commit(self) -> int:
        return self.step - 2

    @property
    def has_shares(self) -> bool:
        return self.config.shaped or self.config.counts_visits or self.config.rule == "winner"

    @property
    def change(self) -> int:
        """When the first group's weights and their changes are added."""
        config = self.config
        slow = self.has_shares or config.smoothing or config.momentum or config.leak is not None
        return self.step + PRODUCT * bool(slow) + 2 * bool(config.momentum)

    @property
    def write(self) -> int:
        return self.change + 1 + (self.config.weight_limit is not None)

    @property
    def readout(self) -> int:
        return self.weights + 1

    @property
    def latency(self) -> int:
        return self.table + 2

    @property
    def interval(self) -> int:
        return max(self.write + self.groups - self.address, self.step - 1)


class Composed(Schedule):
    """A composition: its program's steps, and its operations on a serial table one after another."""

    @property
    def name(self) -> str:
        return "serial"

    @cached_property
    def core(self) -> Serial:
        config = self.config.core
        return (General if config.beyond_plain else Serial)(config, self.lanes, deep=True)

    @cached_property
    def ready(self) -> list[int]:
        """When each step has its value; for a call, when the table accepts it."""
        program, clocks, free = self.config.program, list[int](), 1
        delays = {
            Do.SHIFT: 0,
            Do.PAST: 2,
            Do.MULTIPLY: PRODUCT + 1,
            Do.RESULT: self.core.latency + 1,
        }
        for step in program.steps:
            if step.do == Do.CALL:
                call = program.calls[step.a]
                clocks.append(
                    max(free, *(clocks[n] for n in (call.op, *call.inputs, *call.values)))
                )
                reads = program.steps[call.op].high == Op.PREDICT  # no write to wait for
                free = clocks[-1] + (
                    max(self.core.latency, self.core.commit) if reads else self.core.interval
                )
            else:
                operands = [clocks[n] for n in step.operands]
                clocks.append(max(operands) + delays.get(step.do, 1) if operands else 1)
        return clocks

    @cached_property
    def calls(self) -> list[int]:
        return [
            c for c, s in zip(self.ready, self.config.program.steps, strict=True) if s.do == Do.CALL
        ]

    @cached_property
    def latency(self) -> int:
        return max(self.ready[node] for node in self.config.program.outputs)

    @cached_property
    def finish(self) -> int:
        """When states and histories take their next values."""
        program = self.config.program
        kept = (self.ready[node] for node in program.updates + program.histories)
        return max(self.latency, self.calls[-1], *kept)

    @cached_property
    def interval(self) -> int:
        return max(self.finish, self.calls[-1] + self.core.interval - self.calls[0])

    @property
    def brief(self) -> int:
        """The samples of a binary input before its last, which take a clock each."""
        return max(0, self.config.program.gathered // WORDS_PER_SAMPLE - 1)

    @property
    def readout(self) -> int:
        return self.core.readout

    @property
    def host_write(self) -> int:
        return self.core.host_write

    @property
    def drain(self) -> int:
        return self.calls[0] + self.core.drain

    @property
    def queue(self) -> int:
        return 8 if self.config.taps else 4
