"""The one-clock loop from a step to the next, which sets the streaming core's clock.

Each form takes `terms` of x (see rate.py) that hold all but the latest step's, and `gain`, on
clock `step` - 2, by which that one is multiplied. It returns the next step, on clock `step` - 1.
"""

from typing import Any

from amaranth import Module, Mux, Signal, Value

from cmac_fpga.golden.schedule import Streaming
from cmac_fpga.hdl import ecp5
from cmac_fpga.hdl.adder_tree import add_now, adder_tree
from cmac_fpga.hdl.multiplier import block_products, logic_product
from cmac_fpga.hdl.pipeline import Term, register, shape_of
from cmac_fpga.hdl.rate import MAX_MANTISSA, ShiftFirst, ShiftLast


def logic_loop(m: Module, s: Streaming, terms: list[Term], gain: Value, shift: Value) -> Value:
    rate, step = ShiftLast(s.config.arithmetic), Signal(shape_of(s.config.arithmetic.step))
    rest = adder_tree(m, terms, clock=s.step - 1, levels=s.levels, bits=rate.bits)
    latest = logic_product(m, step, gain, MAX_MANTISSA * s.lanes, early=True)
    m.d.comb += step.eq(rate.step(m, add_now(m, [rest, latest], rate.bits), shift))
    return step


def block_loop(m: Module, s: Streaming, terms: list[Term], gain: Value, platform: Any) -> Value:
    """The loop's register is the multiplier's own, and its adder is only half as long as x.

    The step is `whole`, the sum of the whole parts, plus the `carry` out of the fractions. Only
    `whole` goes round; the carry's share, gain * carry, joins the other terms meanwhile.
    """
    rate = ShiftFirst(s.config.arithmetic)
    bits, point = rate.bits, rate.point
    whole, carry = Signal(shape_of(s.config.arithmetic.step)), Signal(reset_less=True)
    *earlier, last = sorted(terms, key=lambda term: term.clock)
    partial = adder_tree(m, earlier, clock=last.clock - 1, levels=s.levels, bits=bits)
    with_carry = register(m, add_now(m, [gain, partial], bits), "with_carry")
    without = register(m, partial, "without_carry")
    if ecp5.is_ecp5(platform):
        rest = ecp5.add_either(m, last.value, carry, with_carry, without, bits)
    else:
        rest = add_now(m, [last.value, Mux(carry, with_carry, without)], bits)

    latest = add_now(m, block_products(m, whole, gain, early=True, name="near1_0"))
    m.d.comb += whole.eq(rest[point:] + latest.shift_right(point))
    m.d.sync += carry.eq((rest[:point] + latest[:point])[point])
    return add_now(m, [rest, latest], bits).shift_right(point)
