"""Fitting a model to a table: shuffled epochs, stopped early by a validation split."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from cmac_fpga.golden.config import Config
from cmac_fpga.golden.errors import CmacError
from cmac_fpga.golden.formats import Op, Reals
from cmac_fpga.golden.learner import FloatLearner, Learner
from cmac_fpga.golden.recipe import Recipe
from cmac_fpga.golden.scaling import decode_outputs, encode_inputs, encode_outputs, output_scale
from cmac_fpga.model import FitRecord, Model, as_samples
from cmac_fpga.running import warn_outside

DEFAULT_BOARD = "ulx3s-85f"
MAX_EPOCHS = 80
PATIENCE = 10
VALIDATION_SHARE = 0.15
MIN_ROWS_TO_SPLIT = 20
SEARCH_ROWS = 20_000
EXAMPLE_ROWS = 2000

Samples = tuple[Reals, Reals]


class Trainer:
    """One model being trained, in fixed point or in float mode."""

    def __init__(self, config: Config, data: Samples, seed: int, *, floats: bool = False) -> None:
        self._config, self._rng = config, np.random.default_rng(seed)
        self.learner: Any = FloatLearner(config) if floats else Learner(config)
        zero, unit = output_scale(config)
        self._codes = encode_inputs(config, data[0])
        self._values = (data[1] - zero) / unit if floats else encode_outputs(config, data[1])

    def epoch(self) -> None:
        order = self._rng.permutation(len(self._codes))
        self.learner.run(self._codes.take(order, 0), self._values.take(order, 0), Op.LEARN)

    def rmse(self, data: Samples) -> float:
        codes = self.learner.run(encode_inputs(self._config, data[0]))
        return rmse(decode_outputs(self._config, codes), data[1])


def rmse(predictions: Reals, targets: Reals) -> float:
    errors = np.abs(predictions - targets)
    largest = errors.max() or 1.0  # squares of very large or small units would leave float64
    return float(largest * np.sqrt(np.mean((errors / largest) ** 2)))


@dataclass(frozen=True)
class Trial:
    config: Config
    curve: list[float]

    @property
    def score(self) -> float:
        return min(self.curve)

    @property
    def epochs(self) -> int:
        return 1 + self.curve.index(self.score)


def _try(config: Config, training: Samples, validation: Samples, seed: int) -> Trial:
    trainer, trial = Trainer(config, training, seed), Trial(config, [])
    best, stale = np.inf, 0
    while len(trial.curve) < MAX_EPOCHS and stale < PATIENCE:
        trainer.epoch()
        trial.curve.append(trainer.rmse(validation))
        best, stale = (trial.score, 0) if trial.score < best * 0.999 else (best, stale + 1)
    return trial


def _split(data: Samples, seed: int, most: int | None = None) -> tuple[Samples, Samples]:
    """Training and validation rows. A table too small to split serves as both."""
    x, y = data
    order = np.random.default_rng(seed).permutation(len(x))[:most]
    held = round(len(order) * VALIDATION_SHARE)
    if len(x) < MIN_ROWS_TO_SPLIT:
        return data, data
    return (x[order[held:]], y[order[held:]]), (x[order[:held]], y[order[:held]])


def _candidates(base: Recipe, inputs: int) -> Iterator[Recipe]:
    """From coarse tiles to fine, each with a direct table if that is small, else a hashed one."""
    for tilings, table_size in ((32, 4096), (8, 4096), (8, 512)):
        for tiles in (1, 2, 3, 5, 7, 10, 15, 21, 31, 63):
            hashed = (tiles + 1) ** inputs > table_size
            table = {"addressing": "salted", "table_size": table_size} if hashed else {}
            yield base.changed(tilings=tilings, tile_width=1 / tiles, **table)


def fit(
    x: ArrayLike,
    y: ArrayLike,
    recipe: Recipe | str | None = None,
    *,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    search: bool | None = None,
    accept: Callable[[Config], object] | None = None,
    epochs: int | None = None,
    test: tuple[ArrayLike, ArrayLike] | None = None,
    seed: int = 0,
) -> Model:
    """Train on every row, for the number of epochs that a validation split finds best.

    `recipe` is a `Recipe` or a preset's name. Without one, or with `search`, the tilings and tile
    width are chosen by validation too. `accept` raises CmacError for a configuration that will not
    do; a search without it keeps to those that fit DEFAULT_BOARD. `test` rows are only scored.
    """
    data = as_samples(x, y, (inputs and len(inputs)) or None, (outputs and len(outputs)) or None)
    inputs = inputs or [f"x{i}" for i in range(data[0].shape[1])]
    outputs = outputs or [f"y{i}" for i in range(data[1].shape[1])]
    scored = data if test is None else as_samples(*test, len(inputs), len(outputs))
    for name, number in (("epochs", 0 if epochs is None else epochs), ("seed", seed)):
        if not isinstance(number, int | np.integer) or number < 0:
            raise CmacError(f"{name} must be a whole number from 0 up, not {number!r}")
    search = recipe is None if search is None else search
    recipe = recipe if isinstance(recipe, Recipe) else Recipe.of(recipe)

    if search and accept is None:
        from cmac_fpga.boards.estimate import fitting_designs
        from cmac_fpga.boards.table import BOARDS

        accept = partial(fitting_designs, board=BOARDS[DEFAULT_BOARD])
    configs: dict[Config, None] = {}
    refusal = None
    for candidate in _candidates(recipe, len(inputs)) if search else [recipe]:
        try:
            config = candidate.resolve(inputs, outputs, *data)
            if accept:
                accept(config)
            configs[config] = None
        except CmacError as error:
            refusal = error
    if not configs:
        assert refusal is not None
        raise refusal
    config, curve = next(iter(configs)), []
    if len(configs) > 1:
        split = _split(data, seed, SEARCH_ROWS)
        trials = [_try(c, *split, seed) for c in _progress(list(configs), "choosing tiles")]
        good = min(trial.score for trial in trials) * 1.02
        config = min((t.config for t in trials if t.score <= good), key=lambda c: c.weight_count)
    warn_outside(config, *data)
    if epochs is None:
        trial = _try(config, *_split(data, seed), seed)
        epochs, curve = trial.epochs, trial.curve

    fixed, floating = Trainer(config, data, seed), Trainer(config, data, seed, floats=True)
    for _ in _progress(range(epochs), "training"):
        fixed.epoch()
        floating.epoch()
    record = FitRecord(
        rows=len(data[0]),
        epochs=int(epochs),
        curve=tuple(curve),
        scored_on="training" if test is None else "test",
        rmse=fixed.rmse(scored),
        float_rmse=floating.rmse(scored),
    )
    shown = np.random.default_rng(seed).permutation(len(scored[0]))[:EXAMPLE_ROWS]
    examples = np.hstack([scored[0][shown], scored[1][shown]])
    return Model(config, fixed.learner.weights, record, examples)


def _progress(items: Any, what: str) -> Any:
    return tqdm(items, desc=what, disable=None, delay=1, leave=False)
