"""What the worked examples share: the user's file or generated rows, a fit, and its report."""

import argparse
from pathlib import Path

import numpy as np

import cmac_fpga
from cmac_fpga.summary import describe, describe_fit


def fit_example(name, inputs, outputs, generate, argv=None, **options):
    """Fit four fifths of the rows and test on the rest. Returns the model and the test rows."""
    parser = argparse.ArgumentParser()
    parser.add_argument("data", nargs="?", help=f"a table of {', '.join(inputs + outputs)}")
    parser.add_argument("--rows", type=int, default=2000, help="to generate, without a table")
    parser.add_argument("-o", type=Path, default=Path("build/examples"), help="the folder to write")
    a, rng = parser.parse_args(argv), np.random.default_rng(0)
    try:
        rows = (
            cmac_fpga.read_table(a.data, inputs + outputs).values
            if a.data
            else generate(a.rows, rng)
        )
        rows = rows if options.get("split") == "time" else rng.permutation(rows)
        training, test = (
            np.hsplit(part, [len(inputs)]) for part in np.split(rows, [len(rows) * 4 // 5])
        )
        model = cmac_fpga.fit(*training, inputs=inputs, outputs=outputs, test=test, **options)
        model.save(a.o / f"{name}.cmac")
        cmac_fpga.write_report(model, a.o / f"{name}.html")
    except (cmac_fpga.CmacError, OSError) as error:
        parser.exit(1, f"{error}\n")
    print(", ".join(describe(model.config)), *describe_fit(model), sep="\n")
    return model, test
