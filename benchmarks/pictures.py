"""Test pictures from a folder, and Markdown tables."""

from collections.abc import Iterable
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image


def load(folder: Path, mode: str) -> list[np.ndarray]:
    """The folder's PNG images, as Pillow's "L" or "RGB"."""
    paths = sorted(folder.glob("*.png"))
    if not paths:
        raise SystemExit(f"{folder} holds no PNG images")
    return [np.array(Image.open(path).convert(mode)) for path in paths]


def mosaic(images: list[np.ndarray], height: int, width: int) -> np.ndarray:
    """A picture of any size, from the middles of the images."""
    side = min(min(image.shape[:2]) for image in images)
    middles = cycle(
        image[(len(image) - side) // 2 :, (image.shape[1] - side) // 2 :][:side, :side]
        for image in images
    )
    rows = [
        np.hstack([next(middles) for _ in range(0, width, side)]) for _ in range(0, height, side)
    ]
    return np.vstack(rows)[:height, :width]


def print_row(cells: Iterable[object], heading: bool = False) -> None:
    cells = list(map(str, cells))
    print("|", " | ".join(cells), "|", flush=True)
    if heading:
        print("| --- " * len(cells) + "|")
