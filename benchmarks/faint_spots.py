"""How much of a faint spot's flux denoising keeps, and whether its errors are honest.

python benchmarks/faint_spots.py
"""

import numpy as np

import pixelfit as pf

RATIOS, WIDTH, NOISE, CELL, COUNT = (3, 5, 7, 12, 25), 1.3, 5.0, 21, 25


def cells(image: np.ndarray) -> np.ndarray:
    """The last two axes as (spot, y, x)."""
    grid = image.reshape(*image.shape[:-2], COUNT, CELL, COUNT, CELL).swapaxes(-3, -2)
    return grid.reshape(*image.shape[:-2], -1, CELL, CELL)


def main() -> None:
    random = np.random.default_rng(0)
    ratios = random.permutation(np.resize(RATIOS, COUNT**2))
    centres = CELL // 2 + random.uniform(-2, 2, (2, COUNT**2, 1, 1))
    distances = np.hypot(*(np.indices((CELL, CELL))[:, None] - centres))
    spots = np.exp(-0.5 * (distances / WIDTH) ** 2)
    spots *= (NOISE * ratios / np.linalg.norm(spots, axis=(1, 2)))[:, None, None]
    truth = spots.reshape(COUNT, COUNT, CELL, CELL).swapaxes(1, 2).reshape(COUNT * CELL, -1)
    seen = random.normal(truth, NOISE)

    result, std = map(cells, pf.denoise(seen, return_std=True))
    drawn = cells(np.array(pf.denoise(seen, draws=24)))
    true, kept, fluxes = (
        (a * (distances < 3.5)).sum(axis=(-2, -1)) for a in (spots, result, drawn)
    )
    peaks = distances == distances.min(axis=(1, 2), keepdims=True)
    columns = {
        "Flux kept": kept / true,
        "Cover at the peak": (np.abs(result - spots) <= 1.645 * std)[peaks],
        "Flux of draws": fluxes.mean(axis=0) / true,
        "Cover of that": np.abs(fluxes.mean(axis=0) - true) <= 1.645 * fluxes.std(axis=0, ddof=1),
    }
    print(f"| Signal to noise | {' | '.join(columns)} |\n|{' ---: |' * 5}")
    for ratio in RATIOS:
        row = " | ".join(f"{column[ratios == ratio].mean():.0%}" for column in columns.values())
        print(f"| {ratio} | {row} |")


if __name__ == "__main__":
    main()
