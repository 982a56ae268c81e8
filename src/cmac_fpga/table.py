"""Reading and writing tables of numbers.

Callers always know some of the columns' names, so the header is simply the first line that holds
them, and the separator is the one that parts them. Nothing else is guessed.
"""

import csv
import io
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple, TextIO

import numpy as np
import polars as pl
from charset_normalizer import from_bytes

from cmac_fpga.golden.columns import column_key
from cmac_fpga.golden.errors import CmacError, suggest
from cmac_fpga.golden.files import PathLike
from cmac_fpga.golden.formats import Reals

SEPARATORS = ",;\t| "
HEADER_LINES = 100
BLOCK_CHARACTERS = 1 << 23
MAX_VALUES = 200_000_000
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,eE+-]*$")
_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"


@dataclass(frozen=True)
class Table:
    names: list[str]
    """As the file spells them."""
    values: Reals


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def read_table(path: PathLike, columns: Sequence[str], *, others: bool = False) -> Table:
    """The named columns in that order, and with `others` all the rest after them.

    A `path` of "-" is standard input.
    """
    with _open_text(path) as text:
        try:
            head = [text.readline(BLOCK_CHARACTERS) for _ in range(HEADER_LINES)]
            header = _find_header(head, columns)
            chosen = _choose(header.names, columns, others)
            numbers = _Numbers(header, chosen)
            blocks = [numbers.parse("".join(head[header.line :]))]
            while block := text.read(BLOCK_CHARACTERS):
                blocks.append(numbers.parse(block + text.readline()))
            numbers.finish()
        except csv.Error as error:
            raise CmacError(f"{path} is not a table ({error}); save it as CSV") from None
        except UnicodeDecodeError as error:
            raise CmacError(
                f"{path} is not {error.encoding} throughout; save it as UTF-8"
            ) from None
        except CmacError as error:
            raise CmacError(f"{path}: {error}") from None
    return Table([header.names[i] for i in chosen], np.concatenate(blocks))


def write_table(out: BinaryIO, names: Sequence[str], values: Reals) -> None:
    header = io.StringIO()
    # A spreadsheet would run a name that looks like a formula; the apostrophe keeps it text.
    safe = ["'" * name.startswith(tuple("=+-@\t\r")) + name for name in names]
    csv.writer(header, lineterminator="\n").writerow(safe)
    out.write(header.getvalue().encode())
    for start in range(0, len(values), 1 << 18):
        rows = pl.DataFrame(values[start : start + (1 << 18)], orient="row")
        out.write(rows.write_csv(include_header=False).encode())


def _open_text(path: PathLike) -> TextIO:
    source = sys.stdin.fileno() if path == "-" else Path(path)
    raw = io.BufferedReader(io.FileIO(source, closefd=path != "-"), 1 << 16)
    head = raw.peek()
    head = head[: head.rfind(b"\n") // 2 * 2] if len(head) == 1 << 16 else head  # whole characters
    match = from_bytes(head, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if match is None or "\0" in str(match):
        raw.close()
        raise CmacError(f"{path} is not text; save the table as CSV")
    return io.TextIOWrapper(raw, "utf-8-sig" if match.encoding == "utf_8" else match.encoding)


def _split(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line.rstrip("\n")
    fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [field.strip() for field in fields]


def _find_header(lines: list[str], columns: Sequence[str]) -> _Header:
    wanted = set(map(column_key, columns))
    candidates = [
        _Header(index + 1, separator, _split(line.removeprefix("#"), separator))
        for index, line in enumerate(lines)
        for separator in SEPARATORS
    ]

    def is_above_numbers(header: _Header) -> bool:
        below = (_split(line, header.separator) for line in lines[header.line :])
        return any(map(_NUMBER.match, next(filter(any, below), [])))

    def found(header: _Header) -> int:
        return len(wanted & set(map(column_key, header.names)))

    def words(header: _Header) -> int:
        return sum(bool(name) and not _NUMBER.match(name) for name in header.names)

    if complete := [header for header in candidates if found(header) == len(wanted)]:
        # A title may mention the names too, but it has no numbers under it.
        return next(filter(is_above_numbers, complete), complete[0])
    if not any(any(header.names) for header in candidates):
        raise CmacError("the file is empty; it needs a header and rows of numbers")

    def promise(header: _Header) -> tuple[int, ...]:
        named = is_above_numbers(header) * words(header)
        return found(header), named > 1 and header.separator != " ", named, -len(header.names)

    best = max(candidates, key=promise)
    missing = next(c for c in columns if column_key(c) not in map(column_key, best.names))
    if not words(best):
        raise CmacError(f"no header names the column {missing!r}; add a first line of names")
    raise CmacError(f"there is no column {missing!r}; {suggest(missing, filter(None, best.names))}")


def _choose(names: list[str], columns: Sequence[str], others: bool) -> list[int]:
    def index(column: str) -> int:
        exact = [i for i, name in enumerate(names) if name == column]
        alike = exact or [i for i, n in enumerate(names) if column_key(n) == column_key(column)]
        if len(alike) > 1:
            raise CmacError(f"{len(alike)} columns are named {column!r}; rename all but one")
        return alike[0]

    chosen = [index(column) for column in columns]
    if len(set(chosen)) < len(chosen):
        twice = next(names[i] for i in chosen if chosen.count(i) > 1)
        raise CmacError(f"the column {twice!r} is asked for twice; give each column one role")
    # A column without a name is a row index, or what a trailing separator leaves.
    return chosen + [index(n) for i, n in enumerate(names) if others and n and i not in chosen]


class _Numbers:
    """Turns the rows under a header into numbers, a block of lines at a time."""

    def __init__(self, header: _Header, chosen: list[int]) -> None:
        self._header, self._chosen, self._line = header, chosen, header.line + 1
        self._rows = 0
        self._seen: dict[str, str] = {}
        """Where a decimal point, any comma and a certainly decimal comma were first seen."""

    def parse(self, block: str) -> Reals:
        rows = self._fields(block)
        self._rows += len(rows)
        if self._rows * len(self._chosen) > MAX_VALUES:
            raise CmacError(f"there are more than {MAX_VALUES:,} numbers; split the file")
        columns = [self._column(rows, index) for index in self._chosen]
        if "point" in self._seen and "comma" in self._seen:
            raise CmacError(
                f"{self._seen['comma']} has a comma, but {self._seen['point']} has a point; use "
                "one decimal mark and no thousands separators"
            )
        return np.column_stack(columns)

    def finish(self) -> None:
        if not self._rows:
            raise CmacError("there are no rows under the header")
        if "comma" in self._seen and "decimal comma" not in self._seen:
            raise CmacError(
                f"{self._seen['comma']} could be a decimal or thousands; use a decimal point and "
                "no thousands separators"
            )

    def _fields(self, block: str) -> pl.DataFrame:
        """Each line's number and its fields as text, without the empty lines."""
        separator, width = self._header.separator, len(self._header.names)
        if separator == " ":
            block = re.sub(r"(?m)^ ", "", re.sub(r"[ \t]+", " ", block))
        names = separator.join(map(str, range(width + 1)))  # one more, to notice a row too long
        try:
            rows = pl.read_csv(
                f"{names}\n{block}".encode(),
                separator=separator,
                infer_schema=False,
                truncate_ragged_lines=True,
            )
        except pl.exceptions.PolarsError:
            raise CmacError(f"a quotation mark from line {self._line} on is out of place") from None
        rows = rows.select(pl.all().str.strip_chars(' \t\xa0"').fill_null(""))
        filled = pl.any_horizontal(pl.exclude("line") != "")
        rows = rows.with_row_index("line", self._line).filter(filled)
        self._line += block.count("\n")
        if len(long := rows.filter(pl.col(str(width)) != "")):
            raise CmacError(
                f"line {long['line'][0]} has more fields than the header's {width}; name every "
                f"column, and keep {separator!r} out of the numbers"
            )
        return rows

    def _column(self, rows: pl.DataFrame, index: int) -> Reals:
        text = rows[str(index)]

        def first(where: pl.Series) -> str:
            row = int(where.arg_true()[0])
            return f"{text[row]!r} (line {rows['line'][row]}, column {self._header.names[index]!r})"

        commas = text.str.contains(",", literal=True)
        marks = {"point": text.str.contains(".", literal=True), "comma": commas}
        plain = text.str.replace("\N{MINUS SIGN}", "-", literal=True)
        if commas.any():
            marks["decimal comma"] = commas & ~text.str.contains(_THOUSANDS)
            plain = plain.str.replace(",", ".", literal=True)
        self._seen = {k: first(v) for k, v in marks.items() if v.any()} | self._seen
        numbers = plain.cast(pl.Float64, strict=False)
        if (bad := ~numbers.is_finite().fill_null(False)).any():
            raise CmacError(f"{first(bad)} is not a finite number; fix or remove that row")
        return numbers.to_numpy()
