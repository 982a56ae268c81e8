"""Write the study's surface as train.csv and test.csv: `python examples/surface.py DIR`."""

import sys
from pathlib import Path

import numpy as np

from cmac_fpga.table import write_table
from cmac_fpga.tasks import surface_samples

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for seed, (name, rows) in enumerate({"train.csv": 4000, "test.csv": 2000}.items()):
    with (folder / name).open("wb") as file:
        write_table(file, ["x", "y", "f"], np.column_stack(surface_samples(rows, seed)))
