"""The core inside an Amaranth design: it learns to undo a sensor's distortion as samples arrive.

Run it with `python examples/in_amaranth.py`.
"""

import math
import random
from typing import Any

import numpy as np
from amaranth import Module, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from cmac_fpga import Model, Op, Recipe
from cmac_fpga.golden.schedule import Schedule
from cmac_fpga.hdl.bank import to_banks
from cmac_fpga.hdl.cores import make_core


class Linearizer(wiring.Component):
    """While `calibrating`, `reference` is what each ADC code should have been."""

    adc: Signal
    reference: Signal
    calibrating: Signal
    corrected: Signal
    residual: Signal

    def __init__(self, model: Model) -> None:
        schedule = Schedule.of(model.config, "shallow")
        self._core = make_core(schedule, to_banks(schedule, model.weights), backpressure=False)
        inputs = {"adc": In(signed(12)), "reference": In(signed(16)), "calibrating": In(1)}
        super().__init__(inputs | {"corrected": Out(signed(16)), "residual": Out(signed(17))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = core = self._core
        sample, prediction = core.sample.payload, core.prediction.payload
        m.d.comb += [
            core.sample.valid.eq(1),
            sample.inputs.x0.eq(self.adc),
            sample["values"][0].eq(self.reference),
            sample.op.eq(Op.LEARN),
            core.freeze.eq(~self.calibrating),
        ]
        with m.If(core.prediction.valid):
            m.d.sync += self.corrected.eq(prediction["values"][0])
            m.d.sync += self.residual.eq(prediction.given[0] - prediction["values"][0])
        return m


def main() -> tuple[float, float]:
    # With these words and ranges, the core's codes are the design's own numbers.
    recipe = Recipe.of("small", words={"adc": "s12"}, ranges={"true": (-32767, 32767)})
    no_data = np.zeros((1, 1))
    design = Linearizer(Model.untrained(recipe.resolve(["adc"], ["true"], no_data, no_data)))
    residuals, rng = [], random.Random(0)

    async def sensor(context: Any) -> None:
        context.set(design.calibrating, 1)
        for _ in range(1000):
            true = rng.uniform(-1, 1)
            context.set(design.adc, round(2000 * math.tanh(true)))
            context.set(design.reference, round(30000 * true))
            await context.tick()
            residuals.append(abs(context.get(design.residual)))

    simulator = Simulator(design)
    simulator.add_clock(1e-6)
    simulator.add_testbench(sensor)
    simulator.run()
    first, last = float(np.mean(residuals[:50])), float(np.mean(residuals[-50:]))
    print(f"mean residual: {first:.0f} codes at first, {last:.0f} after 1,000 clocks")
    return first, last


if __name__ == "__main__":
    main()
