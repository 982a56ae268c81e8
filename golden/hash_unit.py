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
        """Addresses by sample and tiling."""
        cells = self._config.cells
        if self._config.addressing == "direct":
            return _direct(coordinates, self._constants)
        if self._config.addressing == "fnv1a":
            return _fnv1a(coordinates, self._constants, FNV_BASIS % cells, cells - 1)
        return _xor(coordinates, self._constants)


@njit(cache=True)
def _direct(coordinates: Ints, strides: Ints) -> Ints:
    samples, inputs, tilings = coordinates.shape
    addresses = np.zeros((samples, tilings), np.int32)
    for n in range(samples):
        for i in range(inputs):
            stride = strides[i]
            for t in range(tilings):
                addresses[n, t] += coordinates[n, i, t] * stride
    return addresses


@njit(cache=True)
def _xor(coordinates: Ints, columns: Ints) -> Ints:
    samples, inputs, tilings = coordinates.shape
    addresses = np.zeros((samples, tilings), np.int32)
    for n in range(samples):
        for i in range(inputs):
            for bit in range(columns.shape[1]):
                mask = np.int32(1 << bit)
                for t in range(tilings):
                    addresses[n, t] ^= columns[i, bit, t] * (coordinates[n, i, t] & mask != 0)
    return addresses


@njit(cache=True)
def _fnv1a(coordinates: Ints, rounds: Ints, basis: int, mask: int) -> Ints:
    samples, _, tilings = coordinates.shape
    addresses = np.full((samples, tilings), basis, np.int32)
    for n in range(samples):
        for r in range(len(rounds)):
            i, shift, multiplier = np.uint32(rounds[r, 0]), 8 * rounds[r, 1] & 8, rounds[r, 2]
            for t in range(tilings):
                byte = coordinates[n, i, t] >> shift & 0xFF
                addresses[n, t] = (addresses[n, t] ^ byte) * multiplier & mask
    return addresses
