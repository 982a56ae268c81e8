"""Two ECP5 cells that Yosys cannot infer. Their users describe the same logic for other chips."""

from typing import Any

from amaranth import ClockSignal, Const, Instance, Module, Signal, Value, signed

MULTIPLIER_BITS = 18


def is_ecp5(platform: Any) -> bool:
    return getattr(platform, "family", None) == "ecp5"


def _widened(m: Module, value: Value, bits: int) -> Signal:
    wide = Signal(bits, name="wide")
    m.d.comb += wide.eq(value)
    return wide


def multiplier(m: Module, a: Value, b: Value, *, early: bool) -> Value:
    """With the block's own input or output registers, which save a trip through the fabric."""
    product = Signal(2 * MULTIPLIER_BITS)
    registers = ["INPUTA", "INPUTB"] if early else ["OUTPUT"]
    ports: dict[str, Any] = {f"p_REG_{name}_CLK": "CLK0" for name in registers}
    ports |= {"i_CLK0": ClockSignal(), "i_CE0": Const(1), "i_RST0": Const(0)}
    for name, factor in (("A", a), ("B", b)):
        wide = _widened(m, factor, MULTIPLIER_BITS)
        ports |= {f"i_{name}{i}": wide[i] for i in range(len(wide))}
        ports |= {f"i_SIGNED{name}": Const(factor.shape().signed), f"i_SOURCE{name}": Const(0)}
    ports |= {f"o_P{i}": product[i] for i in range(len(product))}
    m.submodules.block = Instance("MULT18X18D", **ports)
    return product


def add_either(m: Module, a: Value, choice: Value, one: Value, zero: Value, bits: int) -> Value:
    """a + (one if choice else zero), with the choice made inside the carry cells' LUTs."""
    total = Signal(signed(bits + bits % 2), name="total")
    operands = {name: _widened(m, v, len(total)) for name, v in (("A", a), ("C", zero), ("D", one))}
    carry: Value = Const(0)
    for low in range(0, len(total), 2):
        ports: dict[str, Any] = {"i_CIN": carry}
        for half in (0, 1):
            ports |= {f"i_{name}{half}": value[low + half] for name, value in operands.items()}
            ports |= {f"i_B{half}": choice, f"o_S{half}": total[low + half]}
            # A ^ (D if B else C). Its first four entries also give the carry to generate: A.
            ports |= {f"p_INIT{half}": Const(0x569A, 16), f"p_INJECT1_{half}": "NO"}
        carry = Signal(name="carry")
        m.submodules += Instance("CCU2C", o_COUT=carry, **ports)
    return total[:bits].as_signed()
