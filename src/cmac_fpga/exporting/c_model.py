"""The sequential algorithm as generated C: for firmware, and as the benchmark's CPU baseline."""

from cmac_fpga.exporting.templates import render
from cmac_fpga.golden.config import Config
from cmac_fpga.golden.formats import Ints

MAX_ROW_INPUTS = 3


def suits_rows(config: Config) -> bool:
    return config.addressing == "direct" and len(config.inputs) <= MAX_ROW_INPUTS


def c_model(config: Config, weights: Ints, name: str, *, rows: bool = False) -> dict[str, str]:
    """The files, by name.

    With `rows`, all tilings' weights for a cell are side by side. A sample touches 2**inputs such
    rows, each under a mask, which is more work but all of it in vector instructions.
    """
    assert not rows or suits_rows(config)
    table = weights.transpose(2, 1, 0) if rows else weights
    return {
        f"{name}_model.h": render("model.h", config, name),
        f"{name}_model.c": render(
            "model.c", config, name, rows=rows, table=table.ravel().tolist() if table.any() else [0]
        ),
    }
