"""Where files go, and how they get there whole."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from cmac_fpga.golden.errors import CmacError

PathLike = str | os.PathLike[str]


def cache_folder(name: str) -> Path:
    folder = Path(os.environ.get("CMAC_FPGA_CACHE") or user_cache_path("cmac-fpga")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()


def check_writable(path: PathLike, *, folder: bool = False) -> None:
    """Refuse an output path now, rather than after the work that was to fill it."""
    path = Path(path).resolve()
    if path.exists() and not (path.is_dir() if folder else path.is_file()):
        raise CmacError(f"{path} is not a {'folder' if folder else 'file'}; name another output")
    parent = next(p for p in (path, *path.parents)[0 if folder else 1 :] if p.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise CmacError(f"cannot write {path}: {parent} is not a writable folder")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only if the block succeeds."""
    check_writable(path)
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_files(folder: PathLike, files: dict[str, str | bytes]) -> None:
    """Write all of the files, or on any failure leave the folder's files as they were."""
    if not files:
        return
    (name, content), *rest = files.items()
    with replacing(Path(folder) / name) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)
        write_files(folder, dict(rest))
