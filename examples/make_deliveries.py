"""Writes deliveries.csv: made-up stops around six neighbourhoods of a town."""

from pathlib import Path

import numpy as np

# East and north in km, spread in km, and stops.
NEIGHBOURHOODS = [
    (0.0, 0.0, 0.7, 110),
    (4.5, 1.0, 0.6, 60),
    (-3.5, 3.0, 0.5, 45),
    (1.0, 5.5, 0.8, 40),
    (-4.0, -3.5, 0.6, 30),
    (5.0, -4.5, 0.4, 15),
]

rng = np.random.default_rng(6)
stops = np.vstack(
    [rng.normal((e, n), spread, (count, 2)) for e, n, spread, count in NEIGHBOURHOODS]
)
lines = [f"{east:.3f},{north:.3f},{rng.integers(1, 9)}\n" for east, north in rng.permutation(stops)]
Path(__file__).with_name("deliveries.csv").write_text("east_km,north_km,parcels\n" + "".join(lines))
