"""Each command reads its files, calls one public function and prints the result."""

import csv
import json
import signal
import sys
from argparse import Namespace
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import cmac_fpga
from cmac_fpga.golden.errors import CmacError
from cmac_fpga.golden.files import check_writable
from cmac_fpga.golden.formats import Reals
from cmac_fpga.golden.recipe import Recipe
from cmac_fpga.golden.schedule import Schedule
from cmac_fpga.model import Model
from cmac_fpga.table import read_table, write_table

MISMATCHES_SHOWN = 10


def _say(a: Namespace, result: Any, text: str) -> None:
    print(json.dumps(result) if a.json else text)


def _names(text: str) -> list[str]:
    names = [name.strip() for row in csv.reader([text], skipinitialspace=True) for name in row]
    if not any(names):
        raise CmacError(f"{text!r} names no column; write the names with commas between them")
    return list(filter(None, names))


def _samples(path: str, inputs: list[str], outputs: list[str]) -> tuple[Reals, Reals]:
    x, y = np.hsplit(read_table(path, inputs + outputs).values, [len(inputs)])
    return x, y


def _check_output(a: Namespace, *read: str | None) -> None:
    check_writable(a.out)
    for path in filter(None, read):
        if Path(path).exists() and Path(a.out).exists() and Path(path).samefile(a.out):
            raise CmacError(f"-o {a.out} would overwrite an input file; name another")


def _schedule(a: Namespace, model: Model) -> Schedule | None:
    return (
        Schedule.of(model.config, a.schedule, a.lanes)
        if a.schedule or a.lanes is not None
        else None
    )


def _recipe(a: Namespace) -> Recipe:
    if a.preset and a.config:
        raise CmacError('give --preset or --config, not both; a TOML file may say preset = "NAME"')
    recipe = Recipe.read(a.config) if a.config else Recipe.of(a.preset)
    ranges, words = dict(recipe.ranges), dict(recipe.words)
    for text in a.range or []:
        name, _, span = text.rpartition("=")
        try:
            low, high = map(float, span.split(":"))
        except ValueError:
            raise CmacError(f"--range {text}: write it as COL=LOW:HIGH, such as x=-1:1") from None
        ranges[name] = (low, high)
    words |= {name: word for name, _, word in (text.rpartition("=") for text in a.word or [])}
    return recipe.changed(ranges=ranges, words=words)


def fit(a: Namespace) -> None:
    _check_output(a, a.data, a.test, a.config)
    recipe, accept = _recipe(a), None
    if a.board:
        from cmac_fpga.boards.estimate import fitting_designs
        from cmac_fpga.boards.table import Board

        accept = partial(fitting_designs, board=Board.find(a.board))
    count = len(wanted := _names(a.outputs))
    table = read_table(a.data, wanted + (_names(a.inputs) if a.inputs else []), others=not a.inputs)
    inputs, outputs = table.names[count:], table.names[:count]
    if not inputs:
        raise CmacError(f"{a.data} has no other column to learn {a.outputs} from")
    model = cmac_fpga.fit(
        table.values[:, count:],
        table.values[:, :count],
        recipe,
        inputs=inputs,
        outputs=outputs,
        search=not (a.preset or a.config),
        accept=accept,
        epochs=a.epochs,
        test=_samples(a.test, inputs, outputs) if a.test else None,
        seed=a.seed,
    )
    model.save(a.out)
    config, record = model.config, model.record
    result = {
        "test_rmse": record.rmse if a.test else None,
        "weights": config.weight_count,
        "validation_rmse": min(record.curve, default=None),
        "float_rmse": record.float_rmse,
        "epochs": record.epochs,
        "config": config.model_dump(),
    }
    _say(
        a,
        result,
        f"{a.out}: {', '.join(outputs)} from {', '.join(inputs)}; {record.rows:,} rows, "
        f"{record.epochs} epochs\n{config.tilings} tilings of {config.cells:,} cells "
        f"({config.addressing}), tile width {config.tile_width:.3g}, {config.weight_count:,} "
        f"weights\n{record.scored_on} RMSE {record.rmse:.4g} ({record.float_rmse:.4g} in float)",
    )


def predict(a: Namespace) -> None:
    model = Model.load(a.model)
    x = read_table(a.data, model.inputs).values
    predictions = cmac_fpga.predict(model, x, a.on, schedule=_schedule(a, model), baud=a.baud)
    write_table(sys.stdout.buffer, model.outputs, predictions)


def learn(a: Namespace) -> None:
    _check_output(a, a.data)
    model = Model.load(a.model)
    data, schedule = _samples(a.data, model.inputs, model.outputs), _schedule(a, model)
    learned, predictions = cmac_fpga.learn(
        model, *data, a.on, rate=a.rate, errors=a.errors, schedule=schedule, baud=a.baud
    )
    learned.save(a.out)
    write_table(sys.stdout.buffer, model.outputs, predictions)


def replay(a: Namespace) -> None:
    if a.out:
        _check_output(a, a.data)
    model = Model.load(a.model)
    data, schedule = _samples(a.data, model.inputs, model.outputs), _schedule(a, model)
    done = cmac_fpga.replay(model, *data, a.on, passes=a.passes, schedule=schedule, baud=a.baud)
    if a.out:
        done.model.save(a.out)
    text = f"{done.samples:,} updates in {done.clocks:,} clocks; last pass's RMSE {done.rmse:.4g}"
    _say(a, {"samples": done.samples, "clocks": done.clocks, "rmse": done.rmse}, text)


def verify(a: Namespace) -> int:
    model = Model.load(a.model)
    schedule = _schedule(a, model)
    if a.board:
        from cmac_fpga.boards.estimate import fitting_designs
        from cmac_fpga.boards.table import Board

        schedule = fitting_designs(model.config, Board.find(a.board), a.schedule, a.lanes)[
            0
        ].schedule
    verdict = cmac_fpga.verify(
        model,
        _samples(a.data, model.inputs, model.outputs) if a.data else None,
        full_rate=a.full_rate,
        schedule=schedule,
        samples=a.samples,
        seed=a.seed,
        waveform=a.waveform,
    )
    found = verdict.mismatches
    text = (
        f"{len(found)} mismatches: {verdict.samples:,} samples in {verdict.cycles:,} clocks, "
        f"latency {verdict.latency}; {verdict.clamps} clamped, {verdict.saturations} saturated"
    )
    _say(a, asdict(verdict) | {"mismatches": len(found)}, text)
    if found:
        print(*found[:MISMATCHES_SHOWN], f"waveform: {a.waveform}", sep="\n", file=sys.stderr)
    return int(bool(found))


def _say_built(a: Namespace, report: dict[str, Any]) -> None:
    text = (
        "{bitstream}: {millions:.4g} M updates a second, latency {latency_ns:.0f} ns\n"
        "{schedule} schedule, {lanes} lanes, {clock_mhz:.5g} MHz (nextpnr: {fmax_mhz:.1f})\n"
        "{luts:,} logic cells, {brams} block RAMs, {dsps} multipliers; see report.html beside it"
    ).format(millions=report["updates_per_second"] / 1e6, **report)
    if not report["weights_in_bitstream"]:
        text += "\nThe weights are in SPRAM: `predict` or `learn` with --on PORT loads them."
    _say(a, report, text)


def build(a: Namespace) -> None:
    options = {"schedule": a.schedule, "lanes": a.lanes, "clock_mhz": a.clock, "seed": a.seed}
    _say_built(a, cmac_fpga.build(Model.load(a.model), a.board, a.out, **options))


def reweight(a: Namespace) -> None:
    _say_built(a, cmac_fpga.reweight(Model.load(a.model), a.built, a.out))


def flash(a: Namespace) -> None:
    cmac_fpga.flash(a.built)


def boards(a: Namespace) -> None:
    from cmac_fpga.boards.table import Board

    model = Model.load(a.model) if a.model else None
    fits = cmac_fpga.board_fits(model, [Board.find(a.board)] if a.board else None)
    rows = [["board", "device", "logic cells", "block RAMs", "multipliers", "fit" * bool(model)]]
    for row in fits:
        sizes = [f"{have:,}" for have in row.capacity[:3]]
        verdict = (row.problem or "").replace(f"the design does not fit {row.board}", "no")
        if row.estimate:
            sizes = [f"{need:,} of {have}" for need, have in zip(row.estimate, sizes, strict=False)]
            verdict = (
                f"{row.schedule}, {row.lanes} lanes, {row.clocks_per_sample} clock(s) a sample"
            )
            verdict += ", in SPRAM" * bool(row.estimate.sprams)
        rows.append([row.board, row.device, *sizes, verdict])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    _say(a, [row.to_json() for row in fits], "\n".join(lines))


def virtual(a: Namespace) -> None:
    from cmac_fpga.running import virtual_board

    model = Model.load(a.model)
    with virtual_board(model, _schedule(a, model)).terminal() as path:
        print(path, flush=True)
        print(f"Use --on {path}. Ctrl-C switches the board off.", file=sys.stderr)
        signal.pause()


def export(a: Namespace) -> None:
    model = Model.load(a.model)
    files = cmac_fpga.export(model, a.out, bus=a.bus, name=a.name, schedule=_schedule(a, model))
    _say(a, {"files": list(map(str, files))}, "\n".join(map(str, files)))


def bench(a: Namespace) -> None:
    from cmac_fpga.bench.suite import run_suite

    results, page = run_suite(a.out or "build/bench", quick=a.quick, page=a.page)
    _say(a, results, page.read_text())


def install_simulator(a: Namespace) -> None:
    from cmac_fpga.sim.icarus import install_icarus

    print(install_icarus())
