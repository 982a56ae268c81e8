"""What is proved, around small instances of the real components. Each returns its module and the
inputs that the solver drives."""

from amaranth import Array, Cat, ClockDomain, ClockSignal, Module, Mux, Signal, Value, signed
from amaranth.hdl import Assert, Assume, Cover

from cmac_fpga.golden.formats import Op
from cmac_fpga.hdl.cores import make_core
from cmac_fpga.hdl.divider import divide
from cmac_fpga.hdl.pipeline import named, register
from cmac_fpga.hdl.writeback import Writeback

CLOCK = Signal()


def module():
    m = Module()
    m.domains.sync = ClockDomain(reset_less=True)
    m.d.comb += ClockSignal().eq(CLOCK)
    return m


def past(m, value):
    return register(m, Value.cast(value), "past")


def clamped(value, word):
    return Mux(value > word.high, word.high, Mux(value < word.low, word.low, value))


def sequential_rule(schedule, rate, *, values=None):
    """Beside the core, the plain algorithm takes each sample whole in the clock that accepts it.
    The solver picks one sample to watch, whose prediction must be the core's."""
    m, config = module(), schedule.config
    m.submodules.core = core = make_core(schedule, backpressure=False)
    word, sample, point = (
        config.arithmetic.weight,
        core.sample.payload,
        config.arithmetic.base_shift,
    )
    offer, watch, op, code, choice = (
        Signal(),
        Signal(),
        Signal(2),
        Signal.like(sample.inputs.x0),
        Signal(signed(word.bits)),
    )
    value = (
        choice
        if values is None
        else named(m, Array(values)[choice[: len(values).bit_length() - 1]].as_signed(), "value")
    )
    m.d.comb += [
        core.sample.valid.eq(offer),
        sample.inputs.x0.eq(code),
        sample["values"][0].eq(value),
    ]
    m.d.comb += [sample.op.eq(op), core.rate.eq(rate.word), Assume(op != 3)]
    taken, position = (
        offer & core.sample.ready,
        Mux(code < 0, 0, Mux(code >= config.positions[0], config.positions[0] - 1, code)),
    )
    cells = [
        Array(Signal(signed(word.bits)) for _ in range(axis.tiles))[
            (position.as_unsigned() + axis.offset) >> axis.shift
        ]
        for (axis,) in config.geometry.axes
    ]
    total = named(m, sum(Value.cast(cell) for cell in cells), "total")
    error = Mux(op == Op.LEARN, value - total, value)
    step = named(
        m, (error * rate.mantissa + (1 << point + rate.shift - 1)) >> point + rate.shift, "step"
    )
    limited = Signal()
    with m.If(taken & (op != Op.PREDICT)):
        for cell in cells:
            m.d.sync += cell.eq(clamped(cell + step, word))
            with m.If(cell + step != clamped(cell + step, word)):
                m.d.sync += limited.eq(1)

    owed, ahead, watching, wanted, after_limit = (
        Signal(6),
        Signal(6),
        Signal(),
        Signal(signed(word.bits)),
        Signal(),
    )
    answered = core.prediction.valid
    m.d.sync += owed.eq(owed + taken - answered)
    m.d.comb += Assert(~answered | owed.any())
    with m.If(taken & watch & ~watching):
        m.d.sync += [
            watching.eq(1),
            ahead.eq(owed - answered),
            wanted.eq(clamped(total, word)),
            after_limit.eq(limited),
        ]
    with m.Elif(watching & answered):
        m.d.sync += [ahead.eq(ahead - 1), watching.eq(ahead.any())]
        with m.If(ahead == 0):
            m.d.comb += Assert(core.prediction.payload["values"][0] == wanted)
            m.d.comb += Cover(after_limit & wanted.any())
    return m, [CLOCK, offer, watch, op, code, choice]


def stream_order(schedule):
    """Each sample carries its number, and the predictions must bring the numbers back in order,
    however the reader stalls. Answers hold still until they are taken, and none is kept waiting."""
    m = module()
    m.submodules.core = core = make_core(schedule)
    offer, ready, sent, due = Signal(), Signal(), Signal(5), Signal(5)
    out, waited = core.prediction, Signal(range(schedule.latency + 2))
    m.d.comb += [
        core.sample.valid.eq(offer),
        core.sample.payload["values"][0].eq(sent),
        out.ready.eq(ready),
    ]
    m.d.sync += [sent.eq(sent + (offer & core.sample.ready)), due.eq(due + (out.valid & ready))]
    m.d.sync += waited.eq(Mux((sent != due) & ~out.valid, waited + 1, 0))
    with m.If(out.valid):
        m.d.comb += Assert((out.payload.given[0] == due) & (sent != due))
    with m.If(past(m, out.valid & ~ready)):
        m.d.comb += Assert(out.valid)
    m.d.comb += [
        Assert(waited < schedule.latency),
        Cover(past(m, out.valid & ~ready) & ready & (due == 1)),
    ]
    return m, [CLOCK, offer, ready]


def no_wrap(schedule):
    """For any weights and steps, each weight moves the way of its step, and as far as it may."""
    m, word = module(), schedule.config.arithmetic.weight
    m.submodules.block = block = Writeback(schedule, latency=2)
    started, flags = past(m, past(m, Value.cast(1))), []
    for current, written in zip(block.current, block.written, strict=True):
        wanted = past(m, past(m, current[0] + block.steps[0]))
        m.d.comb += Assert(~started | (written[0] == clamped(wanted, word)))
        flags.append(written[0] != wanted)
    m.d.comb += [Assert(~started | (block.saturated == Cat(flags).any())), Cover(block.saturated)]
    return m, [CLOCK, block.current.as_value(), block.steps.as_value()]


def exact_division(bits, per_clock):
    m, dividend, divisor = module(), Signal(signed(bits + 5)), Signal(4)
    clock, clocks = Signal(4), 1 + -(-bits // per_clock)
    m.d.sync += clock.eq(Mux(clock < 15, clock + 1, clock))
    quotient = divide(m, dividend, divisor, start=clock == 0, bits=bits, per_clock=per_clock)
    m.d.comb += Assume((dividend >= -divisor << bits) & (dividend < divisor << bits))
    with m.If(clock.any()):
        m.d.comb += Assume((dividend == past(m, dividend)) & (divisor == past(m, divisor)))
    with m.If(clock >= clocks):
        rest = dividend - quotient * divisor
        m.d.comb += [Assert((rest >= 0) & (rest < divisor)), Cover(quotient < -2)]
    return m, [CLOCK, dividend, divisor]


def _bus(block):
    m = block.m
    ports = {port.name: port for _, port in block.ports}
    held = [block.CLOCK, block.RESET]
    m.d.comb += Assume(ports[block.RESET] == block.RESET.endswith("n"))
    return (
        m,
        ports,
        [port for direction, port in block.ports if direction == "input" or port.name in held],
    )


def axi_lite(block):
    """With any master that keeps the rules: one response for each request, after it, held still."""
    m, ports, inputs = _bus(block)

    def channel(name, rule, *payload):
        valid, ready = ports[f"s_axil_{name}valid"], ports[f"s_axil_{name}ready"]
        words = Cat(ports[f"s_axil_{part}"] for part in payload)
        waiting, before = past(m, valid & ~ready), past(m, words)
        m.d.comb += rule(~waiting | valid & (words == before))
        return valid, valid & ready

    (_, address), (_, data), (_, read) = (
        channel("aw", Assume, "awaddr"),
        channel("w", Assume, "wdata", "wstrb"),
        channel("ar", Assume, "araddr"),
    )
    for (valid, done), requests in (
        (channel("b", Assert, "bresp"), [address, data]),
        (channel("r", Assert, "rdata", "rresp"), [read]),
    ):
        for request in requests:
            open_ = Signal(2)
            m.d.sync += open_.eq(open_ + request - done)
            m.d.comb += [Assert(open_ <= 1), Assert(~valid | (open_ == 1))]
        m.d.comb += Cover(done)
    m.d.comb += Assume(~ports["s_axis_tvalid"])
    return m, inputs


def wishbone(block):
    """An acknowledgement comes only within a cycle that has waited for it, and only once."""
    m, ports, inputs = _bus(block)
    asking, ack = ports["wb_cyc"] & ports["wb_stb"], ports["wb_ack"]
    waited = Signal(3)
    m.d.sync += waited.eq(Mux(asking & ~ack, Mux(waited.all(), waited, waited + 1), 0))
    m.d.comb += [
        Assert(~ack | asking & (waited >= 3)),
        Cover(ack & ports["wb_we"]),
        Cover(ack & ~ports["wb_we"]),
    ]
    return m, inputs
