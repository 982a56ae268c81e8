"""An American call's price over its strike, and a daily delta hedge from the learned surface.

Moneyness is the spot over the strike, and maturity is in years. The hedge is a simulation, with
the rates below and no costs.
"""

import numpy as np
from worked import fit_example

import cmac_fpga

INTEREST, DIVIDEND, STEPS = 0.03, 0.06, 200


def price(moneyness, maturity, volatility):
    """From a binomial tree (Cox, Ross and Rubinstein, 1979)."""
    dt = maturity / STEPS
    up = np.exp(volatility * np.sqrt(dt))
    rise = (np.exp((INTEREST - DIVIDEND) * dt) - 1 / up) / (up - 1 / up)
    spots = moneyness * up ** np.arange(-STEPS, STEPS + 1, 2)[:, None]
    values = np.maximum(spots - 1, 0)
    for _ in range(STEPS):
        spots = spots[1:] / up
        held = np.exp(-INTEREST * dt) * (rise * values[1:] + (1 - rise) * values[:-1])
        values = np.maximum(held, spots - 1)
    return values[0]


def generate(rows, rng):
    x = rng.uniform([0.6, 0.02, 0.1], [1.5, 1.0, 0.5], (rows, 3))
    return np.column_stack([x, price(*x.T)])


def hedge(model, paths=500, days=60, volatility=0.25):
    """The spread of a seller's result over `days`, from half a year out: unhedged, then hedged."""
    rng, dt, spot, gains = np.random.default_rng(1), 1 / 252, np.ones(paths), 0.0

    def learned(spots, maturity):
        return cmac_fpga.predict(
            model, np.column_stack(np.broadcast_arrays(spots, maturity, volatility))
        )[:, 0]

    for day in range(days):
        delta = (learned(spot + 0.02, 0.5 - day * dt) - learned(spot - 0.02, 0.5 - day * dt)) / 0.04
        drift = (INTEREST - DIVIDEND - volatility**2 / 2) * dt
        moved = spot * np.exp(drift + volatility * np.sqrt(dt) * rng.normal(size=paths))
        gains, spot = gains + delta * (moved - spot * (1 + (INTEREST - DIVIDEND) * dt)), moved
    owed = price(spot, 0.5 - days * dt, volatility)
    return np.std(owed), np.std(owed - gains)


def main(argv=None):
    model, _ = fit_example(
        "american_call", ["moneyness", "maturity", "volatility"], ["price"], generate, argv
    )
    bare, hedged = hedge(model)
    print(f"the result's spread, over the strike: {bare:.4f} unhedged, {hedged:.4f} hedged")
    return hedged / bare


if __name__ == "__main__":
    main()
