"""Reading and writing tables of numbers."""

import csv
import io
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TextIO

import numpy as np
import polars as pl
from charset_normalizer import from_bytes
from numpy.typing import NDArray

from cmac_fpga.golden.errors import CmacError
from cmac_fpga.golden.files import PathLike
from cmac_fpga.golden.formats import Reals
from cmac_fpga.header import Header, choose, find_header
from cmac_fpga.sheets import ARRAYS, WORKBOOKS, sheets_as_text

HEADER_LINES = 100
BLOCK_CHARACTERS = 1 << 23
MAX_VALUES = 200_000_000
_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"


@dataclass(frozen=True)
class Table:
    names: list[str]
    """As the file spells them."""
    values: Reals
    labels: NDArray[np.str_] | None = None
    label: str | None = None


def read_table(
    path: PathLike,
    columns: Sequence[str],
    *,
    others: bool = False,
    header: Sequence[str] | None = None,
    label: str | None = None,
) -> Table:
    """The named columns in that order, and with `others` all the rest after them.

    A `path` of "-" is standard input. `header` names the columns of a table that has no header.
    The column `label` is read as text, and is not among the values.
    """
    wanted = [*filter(None, [label]), *columns]
    try:
        text, head, found = _open_table(path, wanted, header)
        with text:
            chosen = choose(found.names, found.spelt or wanted, others)
            labelled = chosen.pop(0) if label else None
            numbers = _Numbers(found, chosen, labelled)
            blocks = [numbers.parse("".join(head[found.line :]))]
            while block := text.read(BLOCK_CHARACTERS):
                blocks.append(numbers.parse(block + text.readline()))
            numbers.finish()
    except csv.Error as error:
        raise CmacError(f"{path} is not a table ({error}); save it as CSV") from None
    except UnicodeDecodeError as error:
        raise CmacError(f"{path} is not {error.encoding} throughout; save it as UTF-8") from None
    except CmacError as error:
        raise CmacError(f"{path}: {error}") from None
    spelt = None if labelled is None else found.names[labelled]
    labels = np.concatenate(numbers.labels) if label else None
    return Table([found.names[i] for i in chosen], np.concatenate(blocks), labels, spelt)


def _open_table(
    path: PathLike, columns: Sequence[str], names: Sequence[str] | None
) -> tuple[TextIO, list[str], Header]:
    """The text after its first lines, those lines, and the header. Of a workbook, it takes the one
    sheet that has the columns."""
    if Path(path).suffix.lower() in WORKBOOKS + ARRAYS:
        texts: list[TextIO] = [io.StringIO(text) for text in sheets_as_text(Path(path))]
    else:
        texts = [_open_text(path)]
    found, errors = [], []
    for text in texts:
        head = [text.readline(BLOCK_CHARACTERS) for _ in range(HEADER_LINES)]
        try:
            found.append((text, head, find_header(head, columns, names)))
        except CmacError as error:
            text.close()
            errors.append(error)
    if len(found) > 1:
        raise CmacError(f"{len(found)} sheets have these columns; save the one you mean by itself")
    if not found:
        raise next(iter(errors), CmacError("it has no sheet"))
    return found[0]


def _inert(text: str) -> str:
    """A spreadsheet would run text that looks like a formula; the apostrophe keeps it text."""
    formula = text.startswith(tuple("=+-@\t\r")) and not re.fullmatch(r"[+-]\d+", text)
    return "'" * formula + text


def write_table(
    out: BinaryIO, names: Sequence[str], values: Reals, classes: Sequence[str] = ()
) -> None:
    """With `classes`, the values are indices into them."""
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(map(_inert, names))
    if classes:
        values = np.array(list(map(_inert, classes)))[values.astype(int)]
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
        raise CmacError("it is not text; save the table as CSV")
    return io.TextIOWrapper(raw, "utf-8-sig" if match.encoding == "utf_8" else match.encoding)


class _Numbers:
    """Turns the rows under a header into numbers, a block of lines at a time."""

    def __init__(self, header: Header, chosen: list[int], labelled: int | None) -> None:
        self._header, self._chosen, self._line = header, chosen, header.line + 1
        self._rows, self._labelled = 0, labelled
        self.labels: list[NDArray[np.str_]] = []
        self._seen: dict[str, str] = {}
        """Where a decimal point, any comma and a certainly decimal comma were first seen."""

    def parse(self, block: str) -> Reals:
        rows = self._fields(block)
        self._rows += len(rows)
        if self._rows * len(self._chosen) > MAX_VALUES:
            raise CmacError(f"there are more than {MAX_VALUES:,} numbers; split the file")
        if self._labelled is not None:
            self.labels.append(self._labels(rows, self._labelled))
        columns = [self._column(rows, index) for index in self._chosen]
        if "point" in self._seen and "comma" in self._seen:
            raise CmacError(
                f"{self._seen['comma']} has a comma, but {self._seen['point']} has a point; use "
                "one decimal mark and no thousands separators"
            )
        return np.column_stack(columns or [np.empty((len(rows), 0))])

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

    def _labels(self, rows: pl.DataFrame, index: int) -> NDArray[np.str_]:
        text = rows[str(index)]
        if (text == "").any():
            line = rows["line"][int((text == "").arg_true()[0])]
            raise CmacError(f"line {line} has no {self._header.names[index]!r}; fill or remove it")
        return np.array(text.str.replace(r"^([+-]?\d+)[.,]0+$", "${1}").to_list(), np.str_)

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
