"""Hash units: from a tile's coordinates to its cell in the tiling's table."""

import numpy as np
from numba import njit

from cmac_fpga.golden.config import Config
from cmac_fpga.golden.formats import Ints
from cmac_fpga.golden.hash_constants import FNV_BASIS, fnv_rounds, strides, xor_columns


class HashUnit:
    def __init__(self, config: Config) -> None:
        self._config = config
        if config.addressing == "direct":
            self._constants = np.array(strides(config), np.int32)
        elif config.addressing == "fnv1a":
            self._constants = np.array(fnv_rounds(config), np.int32)
        else:
            self._constants = xor_columns(config)

    def __call__(self, coordinates: Ints) -> Ints:
        """Addresses by tiling and sample."""
        cells = self._config.cells
        if self._config.addressing == "direct":
            return _direct(coordinates, self._constants)
        if self._config.addressing == "fnv1a":
            return _fnv1a(coordinates, self._constants, FNV_BASIS % cells, cells - 1)
        return _xor(coordinates, self._constants)


@njit(cache=True)
def _direct(coordinates: Ints, strides: Ints) -> Ints:
    inputs, tilings, samples = coordinates.shape
    addresses = np.empty((tilings, samples), np.int32)
    for t in range(tilings):
        for n in range(samples):
            addresses[t, n] = coordinates[0, t, n]  # its stride is 1
        for i in range(1, inputs):
            stride = strides[i]
            for n in range(samples):
                addresses[t, n] += coordinates[i, t, n] * stride
    return addresses


@njit(cache=True)
def _xor(coordinates: Ints, columns: Ints) -> Ints:
    inputs, tilings, samples = coordinates.shape
    addresses = np.zeros((tilings, samples), np.int32)
    for t in range(tilings):
        for i in range(inputs):
            for bit in range(columns.shape[1]):
                column, mask = columns[i, bit, t], np.int32(1 << bit)
                for n in range(samples if column else 0):
                    addresses[t, n] ^= column if coordinates[i, t, n] & mask else 0
    return addresses


@njit(cache=True)
def _fnv1a(coordinates: Ints, rounds: Ints, basis: int, mask: int) -> Ints:
    _, tilings, samples = coordinates.shape
    addresses = np.full((tilings, samples), basis, np.int32)
    for t in range(tilings):
        for r in range(len(rounds)):
            row, shift, multiplier = (
                coordinates[rounds[r, 0], t],
                8 * rounds[r, 1] & 8,
                rounds[r, 2],
            )
            for n in range(samples):
                addresses[t, n] = (addresses[t, n] ^ row[n] >> shift & 0xFF) * multiplier & mask
    return addresses
