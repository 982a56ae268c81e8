"""Yosys and nextpnr: from a design to a routed chip, which any weights can then be put into."""

import hashlib
import json
import re
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from tqdm import tqdm

from cmac_fpga.boards import ram_map
from cmac_fpga.boards.clocks import PllSetting, fastest_setting
from cmac_fpga.boards.estimate import bank_bits, ram_shape
from cmac_fpga.boards.routed import Hop, Routed
from cmac_fpga.boards.synthesis import write_synthesis
from cmac_fpga.boards.table import Board
from cmac_fpga.boards.top import PllOnly, Top
from cmac_fpga.golden.errors import CmacError
from cmac_fpga.golden.files import cache_folder, write_files
from cmac_fpga.golden.formats import Ints
from cmac_fpga.hdl.device import Design
from cmac_fpga.hdl.toolchain import run_tool, run_yosys

FLOW_VERSION = 1
"""Part of the cache's key: raise it when this file changes what it makes of the same sources."""
CELL_KINDS = {
    "luts": ("TRELLIS_COMB", "ICESTORM_LC"),
    "brams": ("DP16KD", "ICESTORM_RAM"),
    "dsps": ("MULT18X18D", "ICESTORM_DSP"),
    "sprams": ("ICESTORM_SPRAM",),
}
CROWDED = 0.9
CROSSING_CLOCKS = 2
"""Data that crosses between the two clocks holds still for at least this many of the reader's."""


class TooLargeError(CmacError):
    """The estimate said that the design would fit, and it does not."""


def route(design: Design, board: Board, *, seed: int = 1, clock_mhz: float | None = None) -> Routed:
    """The fastest clock that meets timing, or the fastest up to `clock_mhz`, which must meet it.

    Results are cached. They depend on everything but the weights.
    """
    with tempfile.TemporaryDirectory() as scratch:
        flow = Flow(board, Path(scratch))
        sources = flow.prepare(design, clock_mhz)
        tools = [version(f"yowasp-{name}") for name in ("yosys", f"nextpnr-{board.chip.family}")]
        key = repr((sources, tools, FLOW_VERSION, design, board, seed, clock_mhz))
        path = cache_folder("routed") / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.zip"
        with FileLock(f"{path}.lock"):
            if not path.exists():
                write_files(
                    path.parent, {path.name: flow.route(design, seed, clock_mhz).to_bytes()}
                )
    return Routed.read(path)


class Flow:
    def __init__(self, board: Board, folder: Path) -> None:
        self._board, self._folder, self._ecp5 = board, folder, board.chip.family == "ecp5"
        self._platform: Any = board.make_platform()
        self._board_mhz = self._platform.default_clk_frequency / 1e6

    def route(self, design: Design, seed: int, clock_mhz: float | None) -> Routed:
        """Call `prepare` first."""
        aim, placeholders = self._aim(clock_mhz), self._placeholders(design)
        steps = tqdm(
            total=2, desc="synthesizing", bar_format="{desc} [{elapsed}]", disable=None, leave=False
        )
        with steps:
            self.synthesize()
            crowded = self.count_cells()["luts"] > CROWDED * self._board.chip.luts
            steps.set_description_str("placing and routing, which takes one to five minutes")
            try:
                text, report = self._place_and_route(seed)
            except CmacError as error:
                raise (
                    TooLargeError(f"{self._board.name} is too full: {error}") if crowded else error
                ) from None
        fmax = self._check_timing(report)
        if clock_mhz and aim.mhz > fmax:
            raise CmacError(
                f"timing is not met: the design reaches {fmax:.1f} MHz, not {aim.mhz:.1f}; ask for "
                "a lower --clock, or leave it out"
            )
        pll = aim if clock_mhz else self._pll(fmax)
        self._check_crossings(report, pll.mhz)
        bits = design.schedule.config.weight_bits
        return Routed(
            board=self._board,
            schedule=design.schedule.name,
            lanes=design.schedule.lanes,
            config=design.schedule.config,
            replay_capacity=design.replay_capacity,
            seed=seed,
            clock_mhz=pll.mhz,
            fmax_mhz=fmax,
            used=self._used(report),
            critical_path=self._critical_path(report),
            strips=[] if design.spram else ram_map.locate(text, placeholders, bits),
            text=self._retune(text, aim, pll),
        )

    def prepare(self, design: Design, clock_mhz: float | None = None) -> dict[str, str]:
        """Write all that the tools will read, and return it."""
        top = Top(self._board, design, self._placeholders(design), self._aim(clock_mhz))
        return self._write_sources(top)

    def synthesize(self) -> None:
        run_yosys("script synthesis.ys", self._folder)

    def count_cells(self) -> dict[str, int]:
        """What the synthesized design takes. More than the chip has is an error."""
        self._nextpnr("--pack-only")
        used = self._used(json.loads((self._folder / "report.json").read_text()))
        for name, count in used.items():
            if count > (limit := getattr(self._board.chip, name)):
                raise TooLargeError(
                    f"the design does not fit {self._board.name}: it needs {count:,} {name} of "
                    f"{limit:,}; use fewer --lanes or a larger board"
                )
        return used

    def _aim(self, clock_mhz: float | None) -> PllSetting:
        return self._pll(clock_mhz or self._board.chip.aim_mhz)

    def _pll(self, limit_mhz: float) -> PllSetting:
        return fastest_setting(self._board.chip.family, self._board_mhz, limit_mhz)

    def _placeholders(self, design: Design) -> Ints:
        schedule, config = design.schedule, design.schedule.config
        depth = schedule.bank_depth
        if not design.spram:
            depth = ram_shape(self._board.chip.family, bank_bits(design), depth).depth
        word, shape = config.arithmetic.weight, (schedule.lanes, depth, config.cell_words)
        return np.random.default_rng(0).integers(word.low, word.high + 1, shape, np.int32)

    def _write_sources(self, top: Any) -> dict[str, str]:
        files = self._board.make_platform().prepare(top, emit_src=False).files
        sources = {
            name: str(files[name]) for name in ("top.il", "top.lpf" if self._ecp5 else "top.pcf")
        }
        return write_synthesis(self._folder, self._board.chip, sources)

    def _nextpnr(self, *options: str) -> None:
        platform, chip = self._platform, self._board.chip
        package = platform.package.lower()
        if self._ecp5:
            package = {"bg": "CABGA", "mg": "CSFBGA"}.get(
                package[:2], package[:2].upper()
            ) + package[2:].upper()
            options += ("--speed", platform.speed, "--lpf", "top.lpf")
        else:
            options += ("--pcf", "top.pcf")
        options += (
            chip.option,
            "--package",
            package,
            "--json",
            "top.json",
            "--report",
            "report.json",
        )
        run_tool(f"nextpnr-{chip.family}", ["--quiet", *options], self._folder)

    def _place_and_route(self, seed: int) -> tuple[str, Any]:
        # The static placer keeps the loop's adder beside its multiplier; the default does not.
        options = ["--placer", "static", "--textcfg"] if self._ecp5 else ["--asc"]
        self._nextpnr("--seed", str(seed), "--timing-allow-fail", *options, "top.txt")
        report = json.loads((self._folder / "report.json").read_text())
        return (self._folder / "top.txt").read_text(), report

    @staticmethod
    def _used(report: Any) -> dict[str, int]:
        cells = report["utilization"]
        return {
            name: sum(cells[kind]["used"] for kind in kinds if kind in cells)
            for name, kinds in CELL_KINDS.items()
        }

    def _check_timing(self, report: Any) -> float:
        """The fast clock's limit. The board's clock cannot be lowered, so it must meet timing."""
        limits = {"board_clock" in net: clock["achieved"] for net, clock in report["fmax"].items()}
        if len(report["fmax"]) != 2 or len(limits) != 2:
            raise CmacError(
                f"nextpnr timed the clocks {list(report['fmax'])}, not the design's two"
            )
        if limits[True] < self._board_mhz:
            raise CmacError(
                f"timing is not met: the link reaches {limits[True]:.1f} MHz and the board's clock "
                f"is {self._board_mhz:g} MHz; try another --seed"
            )
        return float(limits[False])

    def _check_crossings(self, report: Any, fast_mhz: float) -> None:
        for path in report["critical_paths"]:
            if path["from"] != path["to"] and "async" not in path["from"] + path["to"]:
                reader_mhz = self._board_mhz if "board_clock" in path["to"] else fast_mhz
                if sum(hop["delay"] for hop in path["path"]) > CROSSING_CLOCKS * 1e3 / reader_mhz:
                    raise CmacError("timing is not met between the two clocks; try another --seed")

    @staticmethod
    def _critical_path(report: Any) -> list[Hop]:
        paths = report["critical_paths"]
        (path,) = (
            p for p in paths if p["from"] == p["to"] and not re.search("board_clock|async", p["to"])
        )
        return [
            Hop(kind=hop["type"], name=hop.get("net") or hop["to"]["cell"], ns=hop["delay"])
            for hop in path["path"]
        ]

    def _retune(self, text: str, old: PllSetting, new: PllSetting) -> str:
        """Change the PLL's dividers and nothing else, so the routed timing still stands."""
        if old == new:
            return text
        tiny = []
        for setting in (old, new):  # the tools say which bits that is, on a design of just the PLL
            self._write_sources(PllOnly(self._board, setting))
            self.synthesize()
            self._nextpnr("--textcfg" if self._ecp5 else "--asc", "top.txt")
            tiny.append((self._folder / "top.txt").read_text())
        return apply_change(text, *tiny)


def apply_change(text: str, before: str, after: str) -> str:
    """Make in a chip's configuration the change that turns `before` into `after`."""

    def sections(whole: str) -> dict[str, list[str]]:
        parts = (part.split("\n") for part in whole.split("\n."))
        return {lines[0]: lines for lines in parts}

    target, old, new = sections(text), sections(before), sections(after)
    for name in old:
        for row, (was, becomes) in enumerate(zip(old[name], new[name], strict=True)):
            if was == becomes:
                continue
            lines = target.get(name, [])
            if not was.strip("01") and len(lines) > row:  # iCE40: a tile is a matrix of bits
                bits = list(zip(lines[row], was, becomes, strict=True))
                if all(a == b or bit == a for bit, a, b in bits):
                    lines[row] = "".join(bit if a == b else b for bit, a, b in bits)
                    continue
            elif was in lines:  # ECP5: a tile is a list of settings
                lines[lines.index(was)] = becomes
                continue
            raise CmacError(f"the PLL's settings are not where they were expected, in {name}")
    return "\n.".join("\n".join(lines) for lines in target.values())
