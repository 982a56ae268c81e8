"""Squares for the replay's error, in whatever the chip has."""

from typing import Any

from amaranth import ClockSignal, Const, Instance, Module, Signal, Value
from amaranth.vendor import SiliconBluePlatform

from cmac_fpga.hdl.multiplier import block_products, product_rows
from cmac_fpga.hdl.pipeline import register

ICE40_BITS = 16


def square_parts(m: Module, size: Value, platform: Any, *, blocks: bool) -> list[Value]:
    """Values whose sum is the square of an unsigned `size`, two clocks later."""
    if blocks and isinstance(platform, SiliconBluePlatform):
        return [_ice40_square(m, size)]
    size = register(m, size, "size")
    if blocks:
        return block_products(m, size, size)
    return product_rows(m, size, size, (1 << len(size)) - 1, early=True)


def _ice40_square(m: Module, size: Value) -> Value:
    """With registers on both sides, since nextpnr does not time a path through this block.

    Yosys 0.71 infers that form wrongly, so it is instantiated.
    """
    assert len(size) <= ICE40_BITS
    wide, square = Signal(ICE40_BITS), Signal(2 * ICE40_BITS)
    m.d.comb += wide.eq(size)
    ports: dict[str, Any] = {"p_A_REG": 1, "p_B_REG": 1, "p_PIPELINE_16x16_MULT_REG2": 1}
    ports |= {"p_TOPOUTPUT_SELECT": 3, "p_BOTOUTPUT_SELECT": 3}  # the 16 x 16 product
    ports |= {f"i_{name}": Const(0) for name in ("AHOLD", "BHOLD", "IRSTTOP", "IRSTBOT")}
    m.submodules += Instance(
        "SB_MAC16", i_CLK=ClockSignal(), i_CE=Const(1), i_A=wide, i_B=wide, o_O=square, **ports
    )
    return square
