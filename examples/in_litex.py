"""The core inside a LiteX design: `python examples/in_litex.py MODEL DIR` writes DIR/soc.v.

`add_cmac` is all that a real SoC needs. This one has no CPU, so that it needs no toolchain: its
bus master is a set of pins. Firmware would call the driver in DIR/cmac.c with BASE.
"""

import sys
from pathlib import Path
from typing import Any

from litex.build.generic_platform import GenericPlatform, Pins
from litex.soc.integration.soc import SoCRegion
from litex.soc.integration.soc_core import SoCMini
from litex.soc.interconnect import wishbone
from litex.soc.interconnect.csr import AutoCSR, CSRStorage
from migen import ClockDomain, ClockSignal, Instance, Module, ResetSignal

from cmac_fpga import Model, export

BASE = 0x3000_0000


def add_cmac(soc: Any, model: Model, folder: Path) -> None:
    export(model, folder, bus="wishbone", name="cmac")
    soc.platform.add_source(str(folder / "cmac.v"))
    bus = wishbone.Interface(data_width=32, address_width=32, addressing="word")
    soc.specials += Instance(
        "cmac",
        i_clk=ClockSignal(),
        i_rst=ResetSignal(),
        i_wb_cyc=bus.cyc,
        i_wb_stb=bus.stb,
        i_wb_we=bus.we,
        i_wb_adr=bus.adr[:5],
        i_wb_dat_w=bus.dat_w,
        o_wb_dat_r=bus.dat_r,
        o_wb_ack=bus.ack,
    )
    soc.bus.add_slave("cmac", bus, SoCRegion(origin=BASE, size=128, cached=False))


class Notes(Module, AutoCSR):
    """Stands in for the SoC's other peripherals; LiteX needs at least one register."""

    def __init__(self) -> None:
        self.scratch = CSRStorage(32, name="scratch")


def main(model: str, folder: str) -> None:
    host = wishbone.Interface(data_width=32, address_width=32, addressing="word")
    platform = GenericPlatform(
        "any", [("clk", 0, Pins(1)), ("rst", 0, Pins(1)), *host.get_ios("host")]
    )
    soc = SoCMini(platform, clk_freq=50e6, with_ctrl=False)
    soc.clock_domains.cd_sys = domain = ClockDomain()
    soc.comb += [domain.clk.eq(platform.request("clk")), domain.rst.eq(platform.request("rst"))]
    soc.comb += host.connect_to_pads(platform.request("host"), mode="slave")
    soc.submodules.notes = Notes()
    soc.bus.add_master("host", host)
    add_cmac(soc, Model.load(model), Path(folder))
    soc.finalize()
    (Path(folder) / "soc.v").write_text(
        str(platform.get_verilog(soc, name="soc", regular_comb=False))
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
