"""A motor's flux map: from the d and q currents to the flux linkages, and so to the torque."""

import numpy as np
from worked import fit_example

import cmac_fpga


def generate(rows, rng):
    """A permanent magnet, and iron that both currents saturate."""
    i_d, i_q = rng.uniform(-20, 20, (2, rows))
    iron = 1 / np.sqrt(1 + (i_d / 25) ** 2 + (i_q / 9) ** 2)
    flux = np.column_stack([0.45 + 0.02 * i_d * iron, 0.13 * i_q * iron])
    return np.column_stack([i_d, i_q, flux + rng.normal(0, 5e-4, flux.shape)])


def main(argv=None):
    model, (current, flux) = fit_example(
        "motor_flux", ["i_d", "i_q"], ["psi_d", "psi_q"], generate, argv
    )
    given, found = (
        1.5 * (psi[:, 0] * current[:, 1] - psi[:, 1] * current[:, 0])
        for psi in (flux, cmac_fpga.predict(model, current))
    )
    share = np.std(found - given) / np.abs(given).max()
    print(f"the torque's RMS error is {100 * share:.2f}% of the largest torque")
    return share


if __name__ == "__main__":
    main()
