"""Error and interval coverage of the three `fit_surface` methods, beside SciPy's `griddata`.

Usage: python benchmarks/surface_methods.py [FOLDER]

FOLDER holds sic97.csv, with the columns x, y, rainfall and train.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.interpolate import griddata

import pixelfit as pf

METHODS = ("gp", "classic", "steering")


def waves(points):
    return np.sin(9 * points[:, 0]) * np.cos(6 * points[:, 1])


def cliff(points):
    return np.tanh(60 * (np.linalg.norm(points - 0.45, axis=1) - 0.3))


def generated(field, count, noise):
    """Samples, then other places with their true values and a new measurement of each."""
    random = np.random.default_rng(7)
    points, query = random.random((count, 2)), random.random((5000, 2))
    values, measured = (field(p) + noise * random.standard_normal(len(p)) for p in (points, query))
    return points, values, query, field(query), measured


def rainfall(path):
    table = np.genfromtxt(path, delimiter=",", names=True)
    places, rain, known = np.c_[table["x"], table["y"]], table["rainfall"], table["train"] == 1
    return places[known], rain[known], places[~known], rain[~known], rain[~known]


def row(points, values, query, truth, measured):
    for method in METHODS:
        mean, std = pf.fit_surface(points, values, method=method)(query, return_std=True)
        covered = np.mean(np.abs(mean - measured) <= 1.96 * std)
        yield f"{np.sqrt(np.mean((mean - truth) ** 2)):#.3g} ({covered:.0%})"
    yield f"{np.sqrt(np.nanmean((griddata(points, values, query) - truth) ** 2)):#.3g}"


def main():
    cases = {
        "Waves, 300 samples, noise 0.1": generated(waves, 300, 0.1),
        "Waves, 300 samples, no noise": generated(waves, 300, 0),
        "Cliff, 3,000 samples, noise 0.1": generated(cliff, 3000, 0.1),
    }
    if len(sys.argv) > 1:
        cases["SIC97 rainfall, 100 gauges predict 367"] = rainfall(Path(sys.argv[1], "sic97.csv"))
    print("| Samples |", " | ".join(METHODS), "| `griddata`, linear |\n" + "| --- " * 5 + "|")
    for name, case in cases.items():
        print(f"| {name} |", " | ".join(row(*case)), "|")


if __name__ == "__main__":
    main()
