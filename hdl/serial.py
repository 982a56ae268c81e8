"""The serial core: few lanes, and a clock count that never depends on the data."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import memory

from cmac_fpga.golden.formats import Ints, Op
from cmac_fpga.golden.schedule import Serial
from cmac_fpga.hdl.adder_tree import add_now, adder_tree
from cmac_fpga.hdl.bank import NO_COLLISIONS
from cmac_fpga.hdl.core import Core
from cmac_fpga.hdl.hash_unit import HashUnit
from cmac_fpga.hdl.intake import chosen_lanes
from cmac_fpga.hdl.multiplier import logic_product
from cmac_fpga.hdl.pipeline import Line, Term, named, register, saturate
from cmac_fpga.hdl.ports import steps_layout, totals_layout, values_layout
from cmac_fpga.hdl.quantizer import Quantizer
from cmac_fpga.hdl.rate import MAX_MANTISSA, ShiftLast, unless
from cmac_fpga.hdl.single_port import SinglePortBanks
from cmac_fpga.hdl.writeback import Writeback


class Sweep:
    """After `start` on `clock` - 1, counts through the groups, the first on `clock`.

    Its lines count clocks as the first group sees them. One that is `unstoppable` runs on through
    a reset.
    """

    def __init__(
        self, m: Module, groups: int, start: Value, clock: int, *, unstoppable: bool = False
    ) -> None:
        name, kill = ("writing", None) if unstoppable else ("reading", 0)
        active = Signal(name=name, reset_less=unstoppable)
        group = Signal(range(max(2, groups)), name=f"{name}_group", reset_less=unstoppable)
        last = named(m, active & (group == groups - 1), f"{name}_last")
        m.d.sync += active.eq(start | active & ~last)
        if groups > 1:
            m.d.sync += group.eq(Mux(active & ~last, group + 1, 0))
        self.active = Line(m, active, clock, name, kill)
        self.last = Line(m, last, clock, f"{name}_last", kill)
        self.group = Line(m, group, clock, f"{name}_group")


class SerialCore(Core):
    """`spram` is how many iCE40 SPRAMs each lane may use."""

    schedule: Serial

    def __init__(
        self,
        schedule: Serial,
        contents: Ints | None = None,
        *,
        backpressure: bool = True,
        spram: int = 0,
    ) -> None:
        self._spram = spram
        super().__init__(schedule, contents, backpressure=backpressure)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        s = self.schedule
        intake = self._intake(m, pause_clocks=s.interval - 1)
        m.d.comb += intake.pause.eq(intake.is_sample)
        job, place = Signal.like(intake.job, reset_less=True), Signal.like(intake.place)
        with m.If(intake.is_sample | intake.is_read | intake.is_write):
            m.d.sync += job.eq(intake.job)
        with m.If(intake.is_read | intake.is_write):
            m.d.sync += place.eq(intake.place)
        places = Line(m, place, 1, "place")
        start = Line(m, intake.is_sample, 0, "start", kill=0)
        read = Line(m, intake.is_read, 0, "read", kill=0)
        write = Line(m, intake.is_write, 0, "write", kill=0)
        reading = Sweep(m, s.groups, start[s.position - 1], s.position)

        def last_read(clock: int) -> Value:
            """High on a sample's `clock`, which comes after its last group's."""
            return Value.cast(reading.last[clock - s.groups + 1])

        m.submodules.quantizer = quantizer = Quantizer(s)
        m.d.comb += [quantizer.inputs.eq(job.inputs), quantizer.group.eq(reading.group[s.position])]

        m.submodules.hash_unit = hash_unit = HashUnit(s)
        host = read[s.position] | write[s.position]
        m.d.comb += [
            hash_unit.positions.eq(quantizer.positions),
            hash_unit.carries.eq(quantizer.carries),
            hash_unit.group.eq(Mux(host, places[s.position].group, reading.group[s.position])),
            hash_unit.host.eq(host),
            hash_unit.cell.eq(places[s.position].cell),
        ]

        m.submodules.banks = banks = SinglePortBanks(s, self._contents, spram=self._spram)
        chosen = register(m, chosen_lanes(s, places[s.address - 1]), "chosen")
        keep = reading.active[s.address].replicate(s.lanes) | Mux(read[s.address], chosen, 0)
        m.d.comb += banks.keep.eq(register(m, keep, "keep"))

        sums = []
        for output in range(len(s.config.outputs)):
            terms = [Term(lane[output], s.weights) for lane in banks.weights]
            sums.append(adder_tree(m, terms, clock=s.readout, levels=s.levels))
            m.d.comb += self.readout[output].eq(sums[-1])
        m.d.comb += self.readout_valid.eq(read[s.readout])
        learns = last_read(s.commit) & (job.op != Op.PREDICT)
        steps, totals, predictions = self._solve(
            m, job, sums, begin=start[s.readout - 1], stepping=register(m, learns, "stepping")
        )

        # What was read waits here for the step, so that a single-port RAM needs no second read.
        writing = Sweep(m, s.groups, learns, s.commit + 1, unstoppable=True)
        addresses = Line(m, hash_unit.addresses.as_value(), s.address, "addresses")[s.weights]
        held = self._hold(
            m,
            Cat(banks.weights, addresses),
            into=reading.group[s.weights],
            when=reading.active[s.weights],
            out_of=writing.group[s.step - 1],
        )
        weight_bits = len(banks.weights.as_value())

        m.submodules.writeback = writeback = Writeback(s, latency=1)
        updating = writing.active[s.write]
        values = Line(m, job["values"].as_value(), 1, "values")[s.address]
        m.d.comb += [
            writeback.current.eq(held[:weight_bits]),
            writeback.steps.eq(steps),
            banks.addresses.eq(Mux(updating, register(m, held[weight_bits:]), hash_unit.addresses)),
            banks.written.eq(Mux(updating, writeback.written, values.replicate(s.lanes))),
            banks.write.eq(updating.replicate(s.lanes) | Mux(write[s.address], chosen, 0)),
        ]

        saturated, finished = Signal(), writing.last[s.write + 1]
        m.d.sync += saturated.eq(updating & writeback.saturated | saturated & ~finished)
        done = last_read(s.latency)
        self._outlet(m, intake, done, predictions, job)
        self._count(
            m,
            samples=done,
            clocks=Const(1),
            clamps=done & job.clamped,
            saturations=finished & saturated,
        )

        self.probes = {
            "positions": quantizer.positions,
            "carries": quantizer.carries,
            "addresses": hash_unit.addresses,
            "totals": totals,
            "steps": steps,
            "write": banks.write,
            "write_addresses": banks.addresses,
            "written": banks.written,
        }
        return m

    def _solve(
        self, m: Module, job: Any, sums: list[Value], *, begin: Value, stepping: Value
    ) -> tuple[Any, Any, Any]:
        """Add up the groups' sums, which are zero between samples; then the step and the answer."""
        config = self.schedule.config
        arithmetic, rate = config.arithmetic, ShiftLast(config.arithmetic)
        steps = Signal(steps_layout(config), reset_less=True)
        totals, predictions = Signal(totals_layout(config)), Signal(values_layout(config))
        for output, value in enumerate(job["values"]):
            excess = Signal.like(totals[output], name="excess", reset_less=True)
            negated, learn = register(m, -value, "negated"), job.op == Op.LEARN
            m.d.sync += excess.eq(Mux(begin, unless(~learn, negated), excess + sums[output]))
            error = named(m, Mux(job.op[1], negated, excess), "error")
            scaled = logic_product(m, error, job.rate.mantissa, MAX_MANTISSA)
            bias = register(m, rate.bias(job.rate.shift, Const(0, 1).as_signed()), "bias")
            step = rate.step(m, add_now(m, [scaled, bias], rate.bits), job.rate.shift)
            with m.If(stepping):
                m.d.sync += steps[output].eq(step)
            total = register(m, (excess + unless(~learn, value))[: len(excess)].as_signed())
            m.d.comb += [
                totals[output].eq(register(m, total, "total")),
                predictions[output].eq(register(m, saturate(total, arithmetic.weight))),
            ]
        return steps, totals, predictions

    def _hold(self, m: Module, value: Value, *, into: Value, when: Value, out_of: Value) -> Value:
        s = self.schedule
        if s.groups == 1:
            held = Signal(len(value), reset_less=True)
            with m.If(when):
                m.d.sync += held.eq(value)
            return held
        attrs = NO_COLLISIONS | ({"ram_style": "block"} if s.holds_in_block_ram else {})
        ram: memory.Memory = memory.Memory(shape=len(value), depth=s.groups, init=[], attrs=attrs)
        m.submodules.held = ram
        writer, reader = ram.write_port(), ram.read_port()
        m.d.comb += [writer.addr.eq(into), writer.data.eq(value), writer.en.eq(when)]
        m.d.comb += reader.addr.eq(out_of)
        return Value.cast(reader.data)
