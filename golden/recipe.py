"""Settings as users write them, and how the data completes them into a configuration."""

import math
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import field_validator

from cmac_fpga.golden.config import (
    Config,
    Real,
    Settings,
    Whole,
    WordName,
    check_column_counts,
)
from cmac_fpga.golden.errors import CmacError, suggest
from cmac_fpga.golden.files import PathLike
from cmac_fpga.golden.formats import Reals, Word

INPUT_HEADROOM = 0.05
OUTPUT_HEADROOM = 0.5
"""What a range taken from data gains at each end, as a share of the data's span."""

PRESETS: dict[str, dict[str, Any]] = {
    "study": {
        "tilings": 32,
        "tile_width": 0.05,
        "offsets": "diagonal",
        "addressing": "direct",
        "rate": 0.35,
        "weight_bits": 18,
        "input_range": (0.0, 1.0),
        "centred": False,
    },
    "small": {
        "tilings": 8,
        "tile_width": 1 / 15,
        "offsets": "displaced",
        "addressing": "direct",
        "rate": 0.35,
        "weight_bits": 16,
    },
}


class Recipe(Settings):
    offsets: Literal["diagonal", "displaced"] | tuple[Whole, ...] = "displaced"
    centred: bool = True
    input_range: tuple[Real, Real] | None = None
    ranges: dict[str, tuple[Real, Real]] = {}  # noqa: RUF012 (pydantic copies defaults)
    words: dict[str, WordName] = {}  # noqa: RUF012

    @field_validator("offsets", "addressing", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.lower().replace("-", "_") if isinstance(value, str) else value

    @classmethod
    def of(cls, preset: str | None = None, **settings: Any) -> Self:
        """A preset, or the defaults, with some settings changed."""
        if preset is not None and str(preset) not in PRESETS:
            raise CmacError(f"unknown preset {preset!r}; {suggest(str(preset), PRESETS)}")
        return cls.parse(PRESETS.get(preset or "", {}) | settings)

    @classmethod
    def read(cls, path: PathLike) -> Self:
        try:
            return cls.of(**tomllib.loads(Path(path).read_text("utf-8-sig")))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise CmacError(f"{path} is not valid TOML in UTF-8: {error}") from None
        except CmacError as error:
            raise CmacError(f"{path}: {error}") from None

    def resolve(self, inputs: Sequence[str], outputs: Sequence[str], x: Reals, y: Reals) -> Config:
        """Fix what the recipe leaves open. Ranges that it does not declare come from x and y."""
        check_column_counts(len(inputs), len(outputs))
        ranges = _by_column("ranges", self.ranges, [*inputs, *outputs])
        words = _by_column("words", self.words, inputs)

        def input_column(name: str, data: Reals) -> dict[str, Any]:
            span = ranges.get(name)
            if span is None and name in words:
                word = Word.named(words[name])
                span = (word.low, word.high)
            low, high = span or self.input_range or _widened(data, INPUT_HEADROOM)
            return {"name": name, "low": low, "high": high, "word": words.get(name)}

        def output_column(name: str, data: Reals) -> dict[str, Any]:
            if not self.centred:
                data = np.abs(data).max() * np.array([-1.0, 1.0])
            low, high = ranges.get(name) or _widened(data, OUTPUT_HEADROOM)
            if not self.centred and low < high:
                low, high = min(low, -high), max(high, -low)
            return {"name": name, "low": low, "high": high}

        displacement = self.offsets
        if displacement == "diagonal":
            displacement = (1,) * len(inputs)
        elif displacement == "displaced":
            displacement = spread_displacement(self.tilings, len(inputs))
        return Config.parse(
            self.model_dump(include=set(Settings.model_fields))
            | {
                "inputs": list(map(input_column, inputs, x.T)),
                "outputs": list(map(output_column, outputs, y.T)),
                "displacement": displacement,
            }
        )


def column_key(name: str) -> str:
    """What is left of a column's name without letter case, underscores and stray spaces."""
    return " ".join(name.lstrip("'").replace("_", " ").split()).casefold()


def _by_column(setting: str, values: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    known = {column_key(name): name for name in names}
    for name in values:
        if column_key(name) not in known:
            raise CmacError(f"{setting} names the unknown column {name!r}; {suggest(name, names)}")
    return {n if n in names else known[column_key(n)]: value for n, value in values.items()}


def _widened(data: Reals, headroom: float) -> tuple[float, float]:
    low, high = float(data.min()), float(data.max())
    return low - (high - low) * headroom, high + (high - low) * headroom


def spread_displacement(tilings: int, inputs: int) -> tuple[int, ...]:
    """A displacement vector that keeps the tilings' corners far apart (Parks and Militzer, 1991).

    Each component in turn is the one that gives the longest shortest distances. All are coprime
    to the number of tilings, so every input keeps its full resolution.
    """
    tiling = np.arange(1, tilings)
    choices = [step for step in range(1, tilings // 2 + 2) if math.gcd(step, tilings) == 1]
    squares = {s: np.minimum(tiling * s % tilings, -tiling * s % tilings) ** 2 for s in choices}
    vector = [1]
    while len(vector) < inputs:
        so_far = sum(squares[step] for step in vector)
        distances = {step: sorted(so_far + squares[step]) for step in choices}
        vector.append(max(choices, key=distances.__getitem__))
    return tuple(vector)
