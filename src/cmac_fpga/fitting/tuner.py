"""Choosing a model's shape by validation: a few starting points, then one change at a time."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from cmac_fpga.fitting import kernel
from cmac_fpga.fitting.adaptive import sharpen_breakpoints, spread_breakpoints, steepness
from cmac_fpga.fitting.limits import Limits
from cmac_fpga.fitting.splits import Split
from cmac_fpga.golden.columns import MAX_BREAKPOINTS, Input
from cmac_fpga.golden.config import Config
from cmac_fpga.golden.errors import CmacError
from cmac_fpga.golden.formats import Reals
from cmac_fpga.golden.layout import balanced_subsets
from cmac_fpga.golden.recipe import Recipe

WIDEST, NARROWEST = 4, -20
"""A tile's width is 2**(step / 2) of its input's range."""
DROPPED = 99
TILINGS = (4, 8, 16, 24, 32, 48, 64, 96, 128, 192)
BREAKPOINTS = 11
PER_DOUBLING = 0.012
"""What doubling the weights or the tilings must gain, as a share of the error."""
SMOOTH_MUST_GAIN = 0.03
"""Over the best model that takes one sample in each clock."""
SECONDS = 0.3
"""The work that each candidate of the budget may take on average; see `Problem.seconds`."""

Breakpoints = tuple[tuple[str, tuple[float, ...]], ...]


@dataclass(frozen=True)
class Shape:
    field: str
    steps: tuple[int, ...]
    """The finest tiles' width along each tiled input."""
    order: int
    """The inputs that each tiling reads."""
    tilings: int = 32
    levels: int = 1
    stride: int = 1
    """Each level's tiles are 2**stride times as wide as the last's."""
    taper: float = 2.0
    linear: bool = True
    breakpoints: Breakpoints = ()

    def scaled(self, by: int, only: int | None = None) -> "Shape":
        def moved(i: int, step: int) -> int:
            return (
                step
                if step == DROPPED or only not in (None, i)
                else min(max(step + by, NARROWEST), WIDEST)
            )

        return replace(self, steps=tuple(moved(i, step) for i, step in enumerate(self.steps)))


class Tried(NamedTuple):
    shape: Shape
    recipe: Recipe
    config: Config
    luts: int
    streams: bool
    rmse: float
    ridge: float

    @property
    def cost(self) -> float:
        size = math.log2(self.config.weight_count * self.config.tilings)
        # Errors below an 18-bit word's resolution are not worth a larger model.
        least = min(column.high - column.low for column in self.config.outputs) / 2**18
        return float(max(self.rmse, least) * (1 + PER_DOUBLING) ** size)


class Tuned(NamedTuple):
    best: Tried
    streaming: Tried | None
    """The best that takes one sample in each clock."""
    tried: list[Tried]


Move = Callable[[Shape], Iterable[Shape]]
Judge = Callable[[Config, Split, float, float], tuple[float, float, float]]
"""From a configuration, the rows, the taper and a ridge to start from, to the RMSE, the ridge and
the work that it took."""


class Tuner:
    """`base` holds what the user has fixed. Results do not depend on the number of jobs."""

    def __init__(
        self,
        base: Recipe,
        resolve: Callable[[Recipe], Config],
        split: Split,
        judge: Judge,
        limits: Limits,
        n_jobs: int | None,
    ) -> None:
        self._base, self._split, self._limits = base, split, limits
        given = base.model_dump(exclude_unset=True, exclude={"tile_widths", "breakpoints"})
        self._fixed = {name: value for name, value in given.items() if value not in ({}, ())}
        self._resolve, self._judge = resolve, judge
        plain = {"tilings": 1, "tile_width": 1.0, "addressing": "salted", "table_size": 2}
        plain |= {"layers": (), "subsets": (), "resolutions": ()}
        self._columns = self._resolve(base.changed(**plain)).inputs
        self._tiled = [column.name for column in self._columns if not column.discrete]
        self._parallel = Parallel(n_jobs, prefer="threads")
        self._seen: dict[Shape, Tried | None] = {}
        self._seconds, self._must_stream = 0.0, False
        self._refusal: CmacError | None = None
        self._bar = tqdm(
            desc="choosing a shape", unit=" models", disable=None, delay=1, leave=False
        )

    def run(self) -> Tuned:
        rows = len(self._split.training[0])
        budget = 12 if rows < 30 else 60 + 8 * min(len(self._tiled), 8)
        with self._bar, self._parallel, threadpool_limits(1):
            fields = [self._base.field] if "field" in self._fixed else ["box", "cosine"]
            bests = [
                self._descend(
                    field, budget // 3 if field == "box" and len(fields) > 1 else budget, fields
                )
                for field in fields
            ]
            if (
                len(bests) > 1
                and bests[0]
                and (not bests[1] or bests[0].cost < 1.1 * bests[1].cost)
            ):
                bests[0] = self._improve(bests[0], budget // 3, fields)
            tried = [t for t in self._seen.values() if t]
            if tried and not any(t.streams for t in tried) and not self._base.serial_only:
                self._seen, self._must_stream = {}, True  # on a small chip, few shapes stream
                self._descend("box", budget // 3, fields)
                tried += filter(None, self._seen.values())
        if not (found := [best for best in bests if best]):
            assert self._refusal
            raise self._refusal
        fast = (t for t in sorted(tried, key=lambda t: t.cost) if t.streams)
        streaming = next(fast, None)
        best = min(found, key=lambda t: t.cost)
        if streaming and streaming.cost < best.cost * (1 + SMOOTH_MUST_GAIN):
            best = streaming
        return Tuned(best, streaming, tried)

    def _descend(self, field: str, budget: int, fields: Sequence[str]) -> Tried | None:
        count, rows = len(self._tiled), len(self._split.training[0])
        starts = []
        for order in dict.fromkeys([count] * (count <= 8) + [min(count, 2)]):
            # About as many tiles in all as there are rows to fill them.
            step = min(round(-2 * math.log2(rows) / order * 0.6 + 3 - 2 * (field == "box")), 2)
            step = max(step, -8)
            tilings = 32 if field == "box" or count <= 2 else 64 if count <= 3 else 96
            shape = Shape(field, (step,) * count, order, tilings)
            starts += [shape, replace(shape.scaled(-2), levels=3, tilings=max(48, tilings))]
        starts += [shape.scaled(-3) for shape in starts[::2]]
        if bunched := self._bunched():
            starts = starts[:2] + [replace(shape, breakpoints=bunched) for shape in starts]
        if self._base.composition:  # its parts take neither layers nor a linear term
            starts = [Shape(field, (step,) * count, count, 16, linear=False) for step in (-2, -5)]
        best = self._best(starts, None)
        return best and self._improve(best, budget, fields)

    def _improve(self, best: Tried, budget: int, fields: Sequence[str]) -> Tried:
        end, deadline = len(self._seen) + budget, self._seconds + min(budget, 70) * SECONDS
        for reach in (2, 1, 1):
            for move in self._moves(reach, free=len(fields) > 1):
                while len(self._seen) < end and self._seconds < deadline:
                    found = self._best(move(best.shape), best)
                    assert found
                    if found is best:
                        break
                    best = found
        return best

    def _moves(self, reach: int, *, free: bool) -> Iterator[Move]:
        count = len(self._tiled)
        yield lambda s: [s.scaled(-reach), s.scaled(reach)]
        if free:
            yield lambda s: [
                replace(s, field=f) for f in ("triangle", "cosine") if s.field != "box"
            ]
        if count > 2:
            yield _orders
        yield _levels
        for i in range(count * (count > 1)):
            yield partial(_along, i, reach)
        yield lambda s: [
            replace(s, taper=t)
            for t in (s.taper - 1, s.taper + 1.5)
            if s.levels > 1 and 0 <= t <= 8
        ]
        yield _tilings
        yield lambda s: [replace(s, linear=not s.linear)]
        yield self._bent_to_slopes
        yield self._bent_to_errors

    def _bunched(self) -> Breakpoints:
        """Breakpoints for the inputs whose values bunch up."""
        placed = []
        for column, values in zip(self._columns, self._split.training[0].T, strict=True):
            evenly = np.linspace(values.min(), values.max(), len(values))
            if np.abs(np.sort(values) - evenly).max() > (0.25 + len(values) ** -0.5) * np.ptp(
                values
            ):
                wide = np.ptp(np.quantile(values, [0, 0.5])) < 0.02 * np.ptp(values)  # over decades
                placed.append(
                    self._placed(column, values, None, MAX_BREAKPOINTS if wide else BREAKPOINTS)
                )
        return tuple(filter(None, placed))

    def _bent_to_slopes(self, shape: Shape) -> list[Shape]:
        """Breakpoints where the model is steep: along each input if they are few, or all."""
        tried, (x, y) = self._seen[shape], (rows[:2000] for rows in self._split.training)
        if len(x) < 100 or not tried or self._base.composition:
            return []
        needs = steepness(tried.config, (x, y), shape.taper, tried.ridge)
        placed = list(filter(None, map(self._placed, self._columns, x.T, needs)))
        placed = [pair for pair in placed if pair[0] not in dict(shape.breakpoints)]
        changes = [[pair] for pair in placed] if len(placed) <= 2 else [placed]
        return [replace(shape, breakpoints=(*shape.breakpoints, *change)) for change in changes]

    def _bent_to_errors(self, shape: Shape) -> list[Shape]:
        tried, x = self._seen[shape], (self._split.validation or self._split.training)[0]
        if len(x) < 200 or not tried or self._base.composition:
            return []
        found = kernel.validate(tried.config, self._split, shape.taper, tried.ridge)
        self._seconds += found.seconds
        energy, placed = (found.errors**2).sum(axis=1) + 1e-300, dict(shape.breakpoints)
        for column, given, values in zip(tried.config.inputs, self._columns, x.T, strict=True):
            free = not (given.discrete or given.breakpoints)
            if free and (sharper := sharpen_breakpoints(column, values, energy)):
                placed[column.name] = sharper
        return [replace(shape, breakpoints=tuple(placed.items()))]

    def _placed(
        self, column: Input, values: Reals, need: Reals | None, count: int = BREAKPOINTS
    ) -> tuple[str, tuple[float, ...]] | None:
        if column.discrete or column.breakpoints:
            return None
        return column.name, spread_breakpoints(column, values, need, count)

    def _best(self, shapes: Iterable[Shape], incumbent: Tried | None) -> Tried | None:
        shapes = list(dict.fromkeys(shapes))
        fresh = {shape: self._configure(shape) for shape in shapes if shape not in self._seen}
        self._seen |= dict.fromkeys(fresh)
        feasible = {shape: found for shape, found in fresh.items() if found}
        near = incumbent.ridge if incumbent else 1e-2
        jobs = (
            delayed(self._judge)(c, self._split, r.taper, near) for r, c, *_ in feasible.values()
        )
        for (shape, found), judged in zip(feasible.items(), self._parallel(jobs), strict=True):
            self._seen[shape] = Tried(shape, *found, *judged[:2])
            self._seconds += judged[2]
        self._bar.update(len(feasible))
        best = min(filter(None, map(self._seen.get, shapes)), key=lambda t: t.cost, default=None)
        # With few rows, a small gain is more likely luck than merit.
        margin = 1.004 + 0.25 / len(self._split.training[0]) ** 0.5
        return (
            best if best and (not incumbent or best.cost * margin < incumbent.cost) else incumbent
        )

    def _configure(self, shape: Shape) -> tuple[Recipe, Config, int, bool] | None:
        """The shape within the limits: if need be with narrower words, hashed, or fewer tilings."""
        for tilings in (n for n in TILINGS[::-1] + (2, 1) if n <= shape.tilings):  # noqa: RUF005
            settings = self._settings(replace(shape, tilings=tilings))
            options: list[dict[str, Any]] = [{}, {"weight_bits": 16, "field_bits": 9}]
            for option in options:
                try:
                    recipe = Recipe.parse(settings | option | self._fixed)
                    config = self._resolve(recipe)
                    if len(options) == 2 and "addressing" not in self._fixed:
                        sizes = [
                            1 << (config.cells.bit_length() - n)
                            for n in (1, 3)
                            if config.cells > 64 << n
                        ]
                        options += [
                            options[1] | {"addressing": "salted", "table_size": n} for n in sizes
                        ]
                    luts, streams = self._limits.check(config)
                    if streams or not self._must_stream:
                        return recipe, config, luts, streams
                except CmacError as error:
                    self._refusal = error
            if (
                self._seen
                and any(self._seen.values())
                and not self._must_stream
                and tilings <= shape.tilings // 2
            ):
                break
        return None

    def _settings(self, shape: Shape) -> dict[str, Any]:
        widths = {
            n: 2 ** (s / 2) for n, s in zip(self._tiled, shape.steps, strict=True) if s != DROPPED
        }
        used, common = list(widths), max(widths.values(), key=list(widths.values()).count)
        settings: dict[str, Any] = {
            "field": shape.field,
            "tilings": shape.tilings,
            "tile_width": common,
        }
        differing = {
            n: w for n, w in widths.items() if w != common and "tile_width" not in self._fixed
        }
        settings["tile_widths"] = differing | self._base.tile_widths
        settings["breakpoints"] = dict(shape.breakpoints) | self._base.breakpoints
        settings |= {"linear": shape.linear, "taper": shape.taper, "solver": "kernel"}
        if shape.field != "box":
            settings["field_bits"] = 11
        if shape.levels > 1:
            settings["resolutions"] = [2.0 ** (shape.stride * n) for n in range(shape.levels)]
        if shape.order < len(self._tiled) or len(used) < len(self._tiled):
            most = max(len(used), shape.tilings // shape.levels // 2)
            subsets = balanced_subsets(len(used), min(shape.order, len(used)), most)
            settings["subsets"] = [[used[i] for i in subset] for subset in subsets]
        if "layers" in self._fixed:
            return {
                k: v for k, v in settings.items() if k not in ("tilings", "resolutions", "subsets")
            }
        return settings


def judge_by_kernel(
    config: Config, split: Split, taper: float, near: float
) -> tuple[float, float, float]:
    found = kernel.validate(config, split, taper, near)
    return found.rmse, found.ridge, found.seconds


def _levels(shape: Shape) -> Iterator[Shape]:
    def with_levels(base: Shape, levels: int, stride: int) -> Shape:
        each = shape.tilings / shape.levels
        tilings = min(TILINGS[:-1], key=lambda n: abs(n - max(each, min(2 * each, 12)) * levels))
        return replace(base, levels=levels, stride=stride, tilings=tilings)

    if shape.levels == 1:
        yield from (with_levels(shape.scaled(-2), 2, 1), with_levels(shape.scaled(-3), 2, 2))
    elif shape.levels * shape.stride <= 6:
        yield with_levels(shape.scaled(-2 * shape.stride), shape.levels + 1, shape.stride)
        yield with_levels(shape, shape.levels + 1, shape.stride)
    if shape.levels > 1:
        yield with_levels(shape.scaled(shape.stride), shape.levels - 1, shape.stride)


def _orders(shape: Shape) -> Iterator[Shape]:
    if shape.order > 1:
        yield replace(shape, order=shape.order - 1)
    if shape.order < sum(step != DROPPED for step in shape.steps):
        yield replace(shape, order=shape.order + 1)
        yield replace(shape.scaled(2), order=shape.order + 1, tilings=max(shape.tilings, 96))


def _along(index: int, reach: int, shape: Shape) -> Iterator[Shape]:
    yield shape.scaled(-reach, index)
    if shape.steps[index] < WIDEST:
        yield shape.scaled(reach, index)
    elif sum(step != DROPPED for step in shape.steps) > 1:
        yield replace(shape, steps=(*shape.steps[:index], DROPPED, *shape.steps[index + 1 :]))


def _tilings(shape: Shape) -> list[Shape]:
    at = TILINGS.index(shape.tilings)
    return [
        replace(shape, tilings=TILINGS[n]) for n in {max(at - 2, 0), min(at + 2, len(TILINGS) - 1)}
    ]
