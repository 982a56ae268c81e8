"""Configurations for the tests: the presets, and drawn ones."""

import random

import numpy as np

from cmac_fpga.boards.estimate import fitting_designs
from cmac_fpga.boards.table import BOARDS
from cmac_fpga.golden.errors import CmacError
from cmac_fpga.golden.recipe import Recipe
from cmac_fpga.golden.schedule import lane_counts
from cmac_fpga.model import Model

ADDRESSING = ["direct", "salted", "fnv1a", "bit_select"]


def config(preset=None, inputs=2, outputs=1, **settings):
    """Inputs a, b, ... and outputs f, g, ... whose data spans 0 to 1."""
    x, y = (np.repeat([[0.0], [1.0]], count, axis=1) for count in (inputs, outputs))
    names = list("abcdeijklmnopqrs"[:inputs]), list("fghtuvwxyzABCDEF"[:outputs])
    return Recipe.of(preset, **settings).resolve(*names, x, y)


def tiny(inputs=2, outputs=1, **settings):
    settings = {"tilings": 4, "tile_width": 0.25, "weight_bits": 12} | settings
    return config(None, inputs, outputs, **settings)


def model(described, seed=0, share=0.05):
    """Random weights, over `share` of their range."""
    limit = max(1, int(described.arithmetic.weight.high * share))
    rng = np.random.default_rng(seed)
    return Model(described, rng.integers(-limit, limit + 1, described.table_shape, np.int32))


def draw(rng: random.Random, tilings=(1, 2, 3, 4, 6, 8, 12, 16), most_cells=600):
    inputs, addressing = rng.choice([1, 2, 2, 3, 5]), rng.choice(["direct", *ADDRESSING])
    across = max(1, int(most_cells ** (1 / inputs)) - 1) if addressing == "direct" else 300
    settings = {
        "tilings": rng.choice(tilings),
        "tile_width": 1 / rng.uniform(1, across if rng.random() < 0.5 else min(across, 12)),
        "offsets": rng.choice(["diagonal", "displaced"]),
        "addressing": addressing,
        "rate": rng.choice([1.0, 0.35, 0.9, 0.02]),
        "weight_bits": rng.choice([8, 12, 16, 18, 24]),
    }
    if addressing != "direct":
        settings |= {"table_size": 1 << rng.randint(1, most_cells.bit_length() - 1)}
        settings |= {"hash_seed": rng.randrange(9)}
    if rng.random() < 0.3:
        settings["words"] = {"a": rng.choice(["s12", "u10", "u3", "s24"])}
        settings["ranges"] = rng.choice([{}, {"a": (1, 6)}])
    return config(None, inputs, rng.choice([1, 1, 2, 3]), **settings)


def draw_design(seed):
    """A design that fits its board, and the board."""
    rng = random.Random(seed)
    board = BOARDS[["icebreaker", "ulx3s-45f", "hx8k", "ulx3s-85f"][seed % 4]]
    name = rng.choice(["streaming", "streaming", "shallow", "serial", "serial"])
    while True:
        described = draw(rng, (2, 4, 6, 8, 16, 32), most_cells=rng.choice([256, 1024, 4096]))
        lanes = rng.choice(lane_counts(described)) if name == "serial" else described.tilings
        try:
            if lanes * len(described.outputs) <= 32:
                return fitting_designs(described, board, name, lanes)[0], board
        except CmacError:
            continue
