"""The scikit-learn interface to the golden model."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from cmac_fpga.golden.files import PathLike
from cmac_fpga.golden.formats import Op, Reals
from cmac_fpga.golden.learner import Learner
from cmac_fpga.golden.recipe import Recipe
from cmac_fpga.model import Model
from cmac_fpga.running import run_rows, warn_outside
from cmac_fpga.training import fit

SHAPING = ("tilings", "tile_width", "addressing", "table_size")
SETTINGS = (*SHAPING, "offsets", "rate", "weight_bits", "input_range", "ranges")


class CmacRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A fixed-point CMAC that gives, bit for bit, what the gateware gives.

    The parameters are those of docs/settings.md; None leaves one to the preset or its default.
    Without a preset or a shape for the tilings, `fit` chooses them by validation. Columns without
    names are x0, x1, ... and y0, y1, ... The fitted model is `model_`.
    """

    def __init__(
        self,
        preset: str | None = None,
        *,
        tilings: int | None = None,
        tile_width: float | None = None,
        offsets: str | tuple[int, ...] | None = None,
        addressing: str | None = None,
        table_size: int | None = None,
        rate: float | None = None,
        weight_bits: int | None = None,
        input_range: tuple[float, float] | None = None,
        ranges: dict[str, tuple[float, float]] | None = None,
        epochs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.preset = preset
        self.tilings = tilings
        self.tile_width = tile_width
        self.offsets = offsets
        self.addressing = addressing
        self.table_size = table_size
        self.rate = rate
        self.weight_bits = weight_bits
        self.input_range = input_range
        self.ranges = ranges
        self.epochs = epochs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._begin(X, y, self.epochs)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """One online pass in row order. The first call fixes any range that is not declared."""
        if not hasattr(self, "model_"):
            self._begin(X, y, 0)
        x, targets = self._samples(X, y, reset=False)
        warn_outside(self.model_.config, x, targets)
        run_rows(self._learner(), x, targets, Op.LEARN)
        return self

    def predict(self, X: ArrayLike) -> Reals:
        check_is_fitted(self)
        x = validate_data(self, X, reset=False, dtype=np.float64)
        predictions = run_rows(self._learner(), x, None, Op.PREDICT)
        return predictions[:, 0] if self._flat else predictions

    def save(self, path: PathLike) -> None:
        """Write the model file that the commands take."""
        check_is_fitted(self)
        self.model_.save(path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return cls.from_model(Model.load(path))

    @classmethod
    def from_model(cls, model: Model) -> Self:
        fitted = cls()
        fitted.model_ = model.with_weights(model.weights.copy())
        fitted.n_features_in_, fitted._flat = len(model.inputs), len(model.outputs) == 1
        return fitted

    def _learner(self) -> Learner:
        return Learner(self.model_.config, self.model_.weights)

    def _samples(self, X: ArrayLike, y: ArrayLike, *, reset: bool) -> tuple[Reals, Reals]:
        x, y = validate_data(self, X, y, reset=reset, dtype=np.float64, multi_output=True)
        if reset:
            self._flat = np.ndim(y) == 1
        return x, np.asarray(y, np.float64).reshape(len(x), -1)

    def _begin(self, X: ArrayLike, y: ArrayLike, epochs: int | None) -> None:
        named: Any = getattr(y, "columns", [getattr(y, "name", None)])
        x, targets = self._samples(X, y, reset=True)
        given = {name: getattr(self, name) for name in SETTINGS}
        plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in given.items()}
        settings = {name: value for name, value in plain.items() if value is not None}
        self.model_ = fit(
            x,
            targets,
            Recipe.of(self.preset, **settings),
            inputs=list(getattr(self, "feature_names_in_", [])) or None,
            outputs=list(named) if all(isinstance(name, str) and name for name in named) else None,
            search=self.preset is None and not settings.keys() & set(SHAPING),
            epochs=epochs,
            seed=self.random_state or 0,
        )
