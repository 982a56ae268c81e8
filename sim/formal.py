"""Running SymbiYosys on a design's `Assert`, `Assume` and `Cover` statements."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from cmac_fpga.golden.errors import CmacError
from cmac_fpga.hdl.toolchain import run_tool, to_rtlil

Mode = Literal["bmc", "prove", "cover"]
SCRIPT = """
[options]
mode {mode}
depth {depth}
[engines]
smtbmc --unroll --nopresat z3
[script]
read_rtlil top.il
prep -flatten -top top
memory_map
opt -fast
[files]
top.il
"""


def holds(design: Any, inputs: Sequence[Any], mode: Mode, depth: int) -> bool:
    """`bmc`: no assertion fails in `depth` clocks from power-up. `prove`: none ever does, by
    induction over `depth` clocks. `cover`: every cover is reached. The solver drives `inputs`."""
    tools = {"YOSYS": "yosys", "SMTBMC": "yosys-smtbmc", "WITNESS": "yosys-witness"}
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    if not shutil.which("z3", path=path):
        raise CmacError("the proofs need Z3: pip install z3-solver")
    environment = (
        os.environ | {name: f"yowasp-{tool}" for name, tool in tools.items()} | {"PATH": path}
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "top.il").write_text(to_rtlil(design, "top", inputs))
        (folder / "top.sby").write_text(SCRIPT.format(mode=mode, depth=depth))
        run_tool("yosys", ["-V"], folder)  # compiles itself, the first time
        done = subprocess.run(
            ["yowasp-sby", "top.sby"],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
    if "DONE (PASS" not in done.stdout and "DONE (FAIL" not in done.stdout:
        raise CmacError(f"SymbiYosys reached no verdict:\n{(done.stdout + done.stderr)[-2000:]}")
    return done.returncode == 0
