"""Programs that have no Python package, from conda-forge, without root."""

import asyncio
from pathlib import Path

from filelock import FileLock

from cmac_fpga.golden.errors import CmacError
from cmac_fpga.golden.files import cache_folder


def fetch_program(folder: str, package: str, program: str) -> Path:
    """Install `package` into a folder of the user's cache, unless `program` is there already."""
    from rattler import VirtualPackage, install, solve

    async def fetch() -> None:
        records = await solve(["conda-forge"], [package], virtual_packages=VirtualPackage.detect())
        await install(records, prefix, show_progress=False)

    prefix = cache_folder(folder)
    with FileLock(f"{prefix}.lock"):
        if not (prefix / "bin" / program).exists():
            try:
                asyncio.run(fetch())
            except Exception as error:  # rattler's errors have no common base
                raise CmacError(f"could not fetch {package} from conda-forge: {error}") from None
    return prefix / "bin" / program
