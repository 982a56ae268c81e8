"""Networks, controllers and classifiers in gateware against the golden model."""

import designs
import pytest
from test_variants import HOSTILE, check

from cmac_fpga.golden.schedule import Schedule
from cmac_fpga.sim.stimulus import Traffic

NAMES = [*designs.COMPOSITIONS, "binary", "binary hashed"]


@pytest.mark.parametrize("name", NAMES)
def test_each_composition(name):
    schedule = Schedule.of(designs.composed(name), lanes=2)
    check(schedule, max(30, 3000 // schedule.interval), traffic=HOSTILE)


@pytest.mark.parametrize("name", ["gate", "paired pid", "binary"])
def test_a_reset_in_the_middle_of_a_tick(name):
    schedule = Schedule.of(designs.composed(name))
    check(schedule, 60, traffic=Traffic(idle=0.1, clear=0.001, reset=0.5 / schedule.interval))
