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
        """Tile coordinates by sample, input and tiling; and how many samples were clamped."""
        return _quantize(codes, self._maps, self._offsets, self._tile_bits)


@njit(cache=True)
def _quantize(
    codes: Ints, maps: NDArray[np.int64], offsets: Ints, tile_bits: int
) -> tuple[Ints, int]:
    inputs, tilings = offsets.shape
    coordinates = np.empty((len(codes), inputs, tilings), np.int32)
    clamps = 0
    for n in range(len(codes)):
        clamped = False
        for i in range(inputs):
            first, last, multiplier, shift = maps[i, 0], maps[i, 1], maps[i, 2], maps[i, 3]
            code = max(first, min(codes[n, i], last))
            clamped |= code != codes[n, i]
            position = np.int32((code - first) * multiplier >> shift)
            for t in range(tilings):
                # The casts and the mask let the compiler keep to 32-bit vector lanes.
                coordinates[n, i, t] = np.uint32(position + offsets[i, t]) >> (tile_bits & 31)
        clamps += clamped
    return coordinates, clamps
