"""The serial core: few lanes, and a clock count that never depends on the data."""

from typing import Any

from amaranth import Const, Module, Signal

from cmac_fpga.golden.formats import Ints
from cmac_fpga.golden.schedule import Serial
from cmac_fpga.hdl.core import Core
from cmac_fpga.hdl.serial_path import Request, SerialPath
from cmac_fpga.hdl.single_port import SinglePortBanks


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
        request = Request(job, place, intake.is_sample, intake.is_read, intake.is_write)
        m.submodules.banks = banks = SinglePortBanks(s, self._contents, spram=self._spram)
        path = SerialPath(m, s, request, banks, platform)
        m.d.comb += [self.readout.eq(path.readout), self.readout_valid.eq(path.readout_valid)]
        self._outlet(m, intake, path.done, path.predictions, job)
        self._count(
            m,
            samples=path.done,
            clocks=Const(1),
            clamps=path.done & job.clamped,
            saturations=path.saturated,
        )
        self.probes = path.probes
        return m
