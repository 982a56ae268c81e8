"""Checking a model's gateware against the golden model, clock by clock."""

from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from cmac_fpga.golden.errors import CmacError
from cmac_fpga.golden.files import PathLike
from cmac_fpga.golden.scaling import encode_inputs, encode_outputs, samples_per_row
from cmac_fpga.golden.schedule import Schedule
from cmac_fpga.model import Model
from cmac_fpga.rows import model_samples
from cmac_fpga.sim.core_bench import Verdict, check_core
from cmac_fpga.sim.stimulus import FULL_RATE, ROUGH, Stimulus

DEFAULT_SAMPLES = 1000
MAX_CLOCKS = 2_000_000


def verify(
    model: Model,
    data: tuple[ArrayLike, ArrayLike] | None = None,
    *,
    full_rate: bool = False,
    schedule: Schedule | None = None,
    samples: int | None = None,
    seed: int = 0,
    waveform: PathLike | None = "mismatch.fst",
) -> Verdict:
    """Learn from the first `samples` rows of `data`, or without it from samples made to be hard.

    Unless `full_rate`, there are idles, back-pressure and reads of the table on the way.
    """
    config, schedule = model.config, schedule or Schedule.of(model.config)
    if (samples is not None and samples < 1) or seed < 0:
        raise CmacError(f"samples must be 1 or more and the seed 0 or more, not {samples}, {seed}")
    traffic = FULL_RATE if full_rate else replace(ROUGH, write=0) if data else ROUGH
    if data:
        x, y = (rows[:samples] for rows in model_samples(model, *data))
        samples = len(x)
    samples = samples or DEFAULT_SAMPLES // min(
        max(1, schedule.interval // 8), 25
    ) * samples_per_row(config)
    if samples * schedule.interval > MAX_CLOCKS:
        raise CmacError(
            f"{samples:,} samples are too many for cocotb; pass --samples "
            f"{MAX_CLOCKS // schedule.interval} or fewer, or use `learn --on rtl` for them all"
        )
    if data:
        stimulus = Stimulus.learning(config, encode_inputs(config, x), encode_outputs(config, y))
    elif full_rate:
        stimulus = Stimulus.gentle(config, samples, seed)
    else:
        stimulus = Stimulus.mixed(config, samples, seed)
    where = None if waveform is None else Path(waveform)
    return check_core(schedule, model.weights, stimulus, traffic, seed=seed, waveform=where)
