"""Generated data, for the demo and the benchmark."""

import numpy as np

from cmac_fpga.golden.formats import Reals

BUMPS = ((0.25, 0.30, 0.8, 0.08), (0.70, 0.65, -0.6, 0.10), (0.45, 0.80, 0.5, 0.07))
"""Each bump's centre, height and width, from the CMAC study (Vulkgryph/cmac-study)."""


def surface_samples(count: int, seed: int = 0) -> tuple[Reals, Reals]:
    """The study's surface, a wave with three bumps, at random points of the unit square."""
    points = np.random.default_rng(seed).random((count, 2))
    x, y = points.T
    height = np.sin(2 * np.pi * x) * np.cos(2 * np.pi * y)
    for centre_x, centre_y, peak, width in BUMPS:
        height += peak * np.exp(-((x - centre_x) ** 2 + (y - centre_y) ** 2) / (2 * width**2))
    return points, height[:, None]
