"""Workbooks and NumPy's files, as the text of a table."""

import csv
import io
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cmac_fpga.golden.errors import CmacError

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
ARRAYS = (".npy", ".npz")
MAX_UNPACKED_BYTES = 1 << 31


def sheets_as_text(path: Path) -> list[str]:
    """A tab-separated table for each sheet."""
    if zipfile.is_zipfile(path):
        try:
            with zipfile.ZipFile(path) as archive:
                size = sum(entry.file_size for entry in archive.infolist())
        except zipfile.BadZipFile as error:
            raise CmacError(f"it is damaged ({error}); save it again") from None
        if size > MAX_UNPACKED_BYTES:
            raise CmacError(f"it unpacks to more than {MAX_UNPACKED_BYTES:,} bytes; split it")
    return _workbook(path) if path.suffix.lower() in WORKBOOKS else [_arrays(path)]


def _workbook(path: Path) -> list[str]:
    from python_calamine import CalamineError, CalamineWorkbook

    def plain(cell: Any) -> Any:  # a workbook holds every number as a float, a label of 3 as 3.0
        return (
            int(cell)
            if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15
            else cell
        )

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = [
            book.get_sheet_by_name(n, load_merged_cells=False).to_python(skip_empty_area=False)
            for n in book.sheet_names
        ]
    except CalamineError as error:
        raise CmacError(f"it is damaged or is not a workbook ({error}); save it again") from None
    texts = [io.StringIO() for _ in sheets]
    for text, rows in zip(texts, sheets, strict=True):
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
            map(plain, row) for row in rows
        )
    return [text.getvalue() for text in texts]


def _arrays(path: Path) -> str:
    """A lone matrix has no header. In an archive, column k of a matrix `x` is named `xk`."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise CmacError(
            f"it is damaged or holds more than numbers ({error}); save it again"
        ) from None
    columns: dict[str, Any] = {}
    for name, array in arrays.items():
        if array.dtype.names:
            columns |= {field: array[field] for field in array.dtype.names}
        elif array.ndim == 2 and array.shape[1] != 1:
            columns |= {f"{name}{k}": column for k, column in enumerate(array.T)}
        elif array.ndim:
            columns[name] = array.squeeze(1) if array.ndim == 2 else array
    shapes = {column.shape for column in columns.values()}
    if (
        len(shapes) != 1
        or len(min(shapes)) != 1
        or any(c.dtype.kind not in "biufU" for c in columns.values())
    ):
        found = ", ".join(f"{name} {a.dtype}{list(a.shape)}".strip() for name, a in arrays.items())
        raise CmacError(
            f"it holds {found or 'nothing'}; save real columns of one length, or a matrix"
        )
    widened = {
        name: c if c.dtype.kind in "iuU" else c.astype(np.float64) for name, c in columns.items()
    }
    named = len(arrays) > 1 or any(a.dtype.names for a in arrays.values())
    return pl.DataFrame({n or "0": np.array(c) for n, c in widened.items()}).write_csv(
        separator="\t", include_header=named
    )
