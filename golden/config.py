"""What a model computes. How it is built (schedule, lanes, board) is kept elsewhere."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from cmac_fpga.golden.errors import CmacError, suggest
from cmac_fpga.golden.formats import Arithmetic, InputFormat, OutputFormat, Word

MAX_COLUMNS = 16
MAX_WEIGHTS = 1 << 26

Whole = Annotated[int, Field(strict=True)]
Real = Annotated[float, Field(strict=True, allow_inf_nan=False)]
WordName = Annotated[str, Field(pattern=r"^[su]([2-9]|1[0-9]|2[0-4])$")]


class Checked(BaseModel):
    """Frozen settings whose faults are reported in one line each."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
        name = ".".join(str(part) for part in fault["loc"] if "[" not in str(part))
        if fault["type"] == "value_error":
            raise CmacError(str(fault["ctx"]["error"]))
        if fault["type"] == "extra_forbidden":
            raise CmacError(f"unknown setting {name!r}; {suggest(name, cls.model_fields)}")
        if fault["type"] == "missing":
            raise CmacError(f"the setting {name!r} is missing")
        if fault["type"] == "string_pattern_mismatch":
            raise CmacError(f"{name} = {fault['input']!r}: write s or u and 2 to 24 bits, as 's12'")
        raise CmacError(f"{name} = {fault['input']!r}: {fault['msg']}")

    def changed(self, **changes: Any) -> Self:
        return self.parse(self.model_dump(exclude_unset=True) | changes)


class Column(Checked):
    """A named input or output and its range, in the user's units."""

    name: Annotated[str, Field(min_length=1)]
    low: Real
    high: Real

    @model_validator(mode="after")
    def _has_width(self) -> Self:
        if not 1e-300 < self.high - self.low < 1e300:
            raise ValueError(
                f"{self.name!r} has no usable range ({self.low:g} to {self.high:g}); declare one "
                f"with --range {self.name}=LOW:HIGH, or under `ranges` in the settings"
            )
        return self


class Input(Column):
    word: WordName | None = None
    """The user's own integer word, such as "s12"; otherwise the word follows from the tiles."""

    @model_validator(mode="after")
    def _fits_word(self) -> Self:
        if self.word:
            word = Word.named(self.word)
            if self.low % 1 or self.high % 1 or self.low < word.low or self.high > word.high:
                raise ValueError(
                    f"{self.name!r} is a {self.word} word, so its range must be whole numbers "
                    f"within {word.low} to {word.high}, not {self.low:g} to {self.high:g}"
                )
        return self


class Settings(Checked):
    """The choices that do not depend on the data. docs/settings.md explains each."""

    tilings: Annotated[Whole, Field(ge=1, le=256)] = 32
    tile_width: Annotated[Real, Field(ge=1 / 4096, le=1)] = 0.1
    addressing: Literal["direct", "salted", "fnv1a", "bit_select"] = "direct"
    table_size: Annotated[Whole, Field(ge=2, le=1 << 22)] | None = None
    hash_seed: Annotated[Whole, Field(ge=0)] = 0
    rate: Annotated[Real, Field(ge=1 / 1024, le=1)] = 0.35
    weight_bits: Annotated[Whole, Field(ge=8, le=24)] = 18

    @model_validator(mode="after")
    def _table_suits_addressing(self) -> Self:
        if self.addressing == "direct":
            if self.table_size is not None:
                raise ValueError(
                    f"table_size = {self.table_size} has no meaning with direct addressing; "
                    'remove it, or set addressing = "salted"'
                )
        elif self.table_size is None or self.table_size.bit_count() != 1:
            raise ValueError(
                f"{self.addressing} addressing needs a table_size that is a power of two, "
                f"such as 1024, not {self.table_size}"
            )
        return self


class Config(Settings):
    """One model, in full. Golden model, gateware, driver and reports all derive from it."""

    inputs: tuple[Input, ...]
    outputs: tuple[Column, ...]
    displacement: tuple[Annotated[Whole, Field(ge=0, le=1 << 16)], ...]
    """Along input i, tiling t is moved by (t * displacement[i] mod tilings) / tilings tiles."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        check_column_counts(len(self.inputs), len(self.outputs))
        names = [column.name for column in self.inputs + self.outputs]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"the column {twice[0]!r} is named twice; give each column one role")
        if len(self.displacement) != len(self.inputs):
            raise ValueError(
                f"offsets = {list(self.displacement)} needs one number for each of the "
                f"{len(self.inputs)} inputs"
            )
        if self.weight_count > MAX_WEIGHTS:
            raise ValueError(
                f"these settings need {self.weight_count:,} weights and the limit is "
                f'{MAX_WEIGHTS:,}; use wider tiles, or addressing = "salted" with a table_size'
            )
        return self

    @cached_property
    def tile_bits(self) -> int:
        """A tile is 2**tile_bits positions wide: enough to place every tiling's offset."""
        return (self.tilings - 1).bit_length() + (0 if self.tilings.bit_count() == 1 else 3)

    @cached_property
    def positions(self) -> int:
        """How many positions an input's range covers."""
        return math.ceil((1 << self.tile_bits) / self.tile_width - 1e-9)

    @cached_property
    def offsets(self) -> tuple[tuple[int, ...], ...]:
        """In positions, by input and then by tiling."""
        count = self.tilings
        return tuple(
            tuple((t * step % count << self.tile_bits) // count for t in range(count))
            for step in self.displacement
        )

    @cached_property
    def tiles(self) -> tuple[int, ...]:
        """How many tile coordinates each input can take."""
        return tuple(1 + (self.positions - 1 + max(row) >> self.tile_bits) for row in self.offsets)

    @cached_property
    def cells(self) -> int:
        """Cells in one tiling's table."""
        return self.table_size or math.prod(self.tiles)

    @property
    def address_bits(self) -> int:
        return max(1, (self.cells - 1).bit_length())

    @property
    def table_shape(self) -> tuple[int, int, int]:
        return self.tilings, self.cells, len(self.outputs)

    @property
    def weight_count(self) -> int:
        return math.prod(self.table_shape)

    @cached_property
    def arithmetic(self) -> Arithmetic:
        return Arithmetic.for_model(self.tilings, self.weight_bits, self.rate)

    @cached_property
    def input_formats(self) -> tuple[InputFormat, ...]:
        tile = self.tile_width / (1 << self.tile_bits)
        return tuple(
            InputFormat.for_word(Word.named(c.word), int(c.low), int(c.high), self.positions)
            if c.word
            else InputFormat.for_real(c.low, c.high, (c.high - c.low) * tile, self.positions)
            for c in self.inputs
        )

    @cached_property
    def output_formats(self) -> tuple[OutputFormat, ...]:
        word = self.arithmetic.weight
        return tuple(OutputFormat.for_range(word, c.low, c.high) for c in self.outputs)


def check_column_counts(inputs: int, outputs: int) -> None:
    for role, count in (("inputs", inputs), ("outputs", outputs)):
        if not 1 <= count <= MAX_COLUMNS:
            raise CmacError(f"a model has 1 to {MAX_COLUMNS} {role}, not {count}; see --{role}")
