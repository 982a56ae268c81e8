"""The base of everything that users configure."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cmac_fpga.golden.errors import CmacError, suggest

Whole = Annotated[int, Field(strict=True)]
Real = Annotated[float, Field(strict=True, allow_inf_nan=False)]


class Checked(BaseModel):
    """Frozen settings whose faults are reported in one line each."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
        path = [str(part) for part in fault["loc"] if "[" not in str(part)]
        name = ".".join(path)
        if fault["type"] == "value_error":
            raise CmacError(str(fault["ctx"]["error"]))
        if fault["type"] == "extra_forbidden":
            inner = cls.model_fields.get(path[0])
            known = _names_in(inner.annotation) if inner else cls.model_fields
            raise CmacError(f"unknown setting {name!r}; {suggest(path[-1], dict.fromkeys(known))}")
        if fault["type"] == "missing":
            raise CmacError(f"the setting {name!r} is missing")
        if fault["type"] == "string_pattern_mismatch":
            raise CmacError(f"{name} = {fault['input']!r}: write s or u and 2 to 24 bits, as 's12'")
        raise CmacError(f"{name} = {fault['input']!r:.200}: {fault['msg']}")

    def changed(self, **changes: Any) -> Self:
        return self.parse(self.model_dump(exclude_unset=True) | changes)


def _names_in(annotation: Any) -> Iterator[str]:
    yield from getattr(annotation, "model_fields", ())
    for inner in get_args(annotation):
        yield from _names_in(inner)
