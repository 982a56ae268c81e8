"""The Yosys scripts, which turn top.il into top.json."""

from importlib import resources
from pathlib import Path

_PREPARE = (
    "read_rtlil top.il; hierarchy -top top; proc; flatten; memory_collect; "
    "setparam -set RD_COLLISION_X_MASK 1'b1 a:no_rw_check; techmap -map keep_adders.v t:$add"
)
# The LUTs are mapped by `abc`: the default `abc9` of Yosys 0.71 aborts on some of these designs.
SCRIPTS = {
    "ecp5": f"{_PREPARE}; synth_ecp5 -top top -run :map_luts; abc -dress -lut 4; clean; "
    "synth_ecp5 -run map_cells:; techmap -map ecp5_fast_operand.v; write_json top.json",
    "ice40": f"{_PREPARE}; synth_ice40 -top top -run :map_luts; abc -dress -lut 4; "
    "ice40_wrapcarry -unwrap; techmap -map +/ice40/ff_map.v; clean; opt_lut -tech ice40; "
    "synth_ice40 -run map_cells:; write_json top.json",
}


def write_synthesis(folder: Path, family: str, sources: dict[str, str]) -> dict[str, str]:
    """Write the sources, synthesis.ys and what it reads into `folder`, and return them all."""
    maps = ("keep_adders.v", "ecp5_fast_operand.v")
    files = sources | {name: (resources.files(__package__) / name).read_text() for name in maps}
    files["synthesis.ys"] = SCRIPTS[family].replace("; ", "\n")
    for name, text in files.items():
        (folder / name).write_text(text)
    return files
