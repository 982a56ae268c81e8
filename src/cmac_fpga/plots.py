"""Plots of a fit, as SVG."""

import io
from collections.abc import Iterator

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from cmac_fpga.golden.formats import Op, Reals
from cmac_fpga.golden.learner import Learner
from cmac_fpga.model import Model
from cmac_fpga.running import run_rows

STYLE = {
    "svg.hashsalt": "cmac-fpga",  # the same plot gives the same bytes
    "svg.fonttype": "none",
    "text.parse_math": False,  # a column's name is text, whatever it contains
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
}
MAX_OUTPUTS_SHOWN = 4


def to_svg(figure: Figure) -> str:
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def fit_plots(model: Model) -> list[tuple[str, str]]:
    """Each plot's caption and SVG."""
    with rc_context(STYLE):  # type: ignore[arg-type]
        return [(caption, to_svg(figure)) for caption, figure in _figures(model)]


def _predict(model: Model, x: Reals) -> Reals:
    return run_rows(Learner(model.config, model.weights), x, None, Op.PREDICT)


def _figures(model: Model) -> Iterator[tuple[str, Figure]]:
    inputs, record = model.config.inputs, model.record
    if record.curve:
        figure = Figure((4.2, 3.2), layout="constrained")
        axes = figure.subplots(subplot_kw={"xlabel": "epoch", "ylabel": "validation RMSE"})
        axes.plot(range(1, len(record.curve) + 1), record.curve)
        axes.axvline(record.epochs, color="grey", linestyle=":")
        yield "Learning curve; the dotted line is the number of epochs kept", figure

    sweeps = [np.linspace(column.low, column.high, 120) for column in inputs[:2]]
    grid = np.tile([column.low / 2 + column.high / 2 for column in inputs], (120 ** len(sweeps), 1))
    grid[:, : len(sweeps)] = np.column_stack([axis.ravel() for axis in np.meshgrid(*sweeps)])
    learned = _predict(model, grid)
    rest = ", the other inputs at mid-range" * (len(inputs) > 2)
    for o, name in enumerate(model.outputs[:MAX_OUTPUTS_SHOWN]):
        figure = Figure((4.2, 3.2), layout="constrained")
        axes = figure.subplots(subplot_kw={"xlabel": inputs[0].name})
        if len(sweeps) == 1:
            axes.plot(sweeps[0], learned[:, o])
            axes.set_ylabel(name)
        else:
            image = axes.pcolormesh(*sweeps, learned[:, o].reshape(120, 120), rasterized=True)
            figure.colorbar(image, label=name)
            axes.set_ylabel(inputs[1].name)
        yield f"{name} as the table gives it{rest}", figure

        if model.examples is not None:
            x, y = np.hsplit(model.examples, [len(inputs)])
            figure = Figure((4.2, 3.2), layout="constrained")
            axes = figure.subplots(subplot_kw={"xlabel": f"{name}, given", "ylabel": "predicted"})
            axes.plot(y[:, o], _predict(model, x)[:, o], ".", markersize=3, rasterized=True)
            axes.axline((y[0, o], y[0, o]), slope=1, color="grey", linewidth=0.7)
            yield f"{name} on {len(x):,} {record.scored_on} rows", figure
