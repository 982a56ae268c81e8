"""Tile quantizers: which tile of each tiling a sample falls in."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cmac_fpga.golden.config import Config
from cmac_fpga.golden.formats import Ints


class Quantizer:
    def __init__(self, config: Config) -> None:
        self._maps = np.array(
            [(f.first, f.last, f.multiplier, f.shift) for f in config.input_formats], np.int64
        )
        self._offsets = np.array(config.offsets, np.int32)
        self._tile_bits = config.tile_bits

    def __call__(self, codes: Ints) -> tuple[Ints, int]:
        """Tile coordinates by input, tiling and sample; and how many samples were clamped."""
        return _quantize(codes, self._maps, self._offsets, self._tile_bits)


@njit(cache=True)
def _quantize(
    codes: Ints, maps: NDArray[np.int64], offsets: Ints, tile_bits: int
) -> tuple[Ints, int]:
    inputs, tilings = offsets.shape
    coordinates = np.empty((inputs, tilings, len(codes)), np.int32)
    positions, clamped = np.empty(len(codes), np.int32), np.zeros(len(codes), np.bool_)
    for i in range(inputs):
        first, last, multiplier, shift = maps[i, 0], maps[i, 1], maps[i, 2], maps[i, 3]
        for n in range(len(codes)):
            code = max(first, min(codes[n, i], last))
            clamped[n] |= code != codes[n, i]
            positions[n] = (code - first) * multiplier >> shift
        for t in range(tilings):
            offset = offsets[i, t]
            for n in range(len(codes)):
                # The cast and the mask let the compiler keep to 32-bit vector lanes.
                coordinates[i, t, n] = np.uint32(positions[n] + offset) >> (tile_bits & 15)
    return coordinates, int(clamped.sum())
