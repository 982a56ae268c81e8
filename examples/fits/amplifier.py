"""A power amplifier with memory, from a log in time order, at 100 M samples a second."""

import numpy as np
from worked import fit_example

import cmac_fpga


def generate(rows, rng):
    """A band-limited signal through a short filter, gain compression and a phase that bends."""
    signal = np.convolve(
        rng.normal(0, 0.12, (rows + 5, 2)) @ [1, 1j], [0.5, 1, 1.2, 1, 0.5], "valid"
    )
    now, before = signal[1:], signal[:-1]
    drive = now + 0.12j * before
    out = drive / np.sqrt(1 + np.abs(drive) ** 2) * np.exp(0.4j * np.abs(drive) ** 2)
    out += rng.normal(0, 0.002, (rows, 2)) @ [1, 1j]
    return np.column_stack([part for z in (now, before, out) for part in (z.real, z.imag)])


def main(argv=None):
    columns = ["i", "q", "i_prev", "q_prev"], ["i_out", "q_out"]
    model, (x, y) = fit_example("amplifier", *columns, generate, argv, split="time", min_rate=100e6)
    found, linear = (
        10 * np.log10(error / np.mean(y**2))
        for error in (
            np.mean((cmac_fpga.predict(model, x) - y) ** 2),
            model.record.baselines["linear"] ** 2,
        )
    )
    print(f"NMSE {found:.1f} dB; a linear model has {linear:.1f} dB")
    return found - linear


if __name__ == "__main__":
    main()
