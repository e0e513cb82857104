"""The eight orientations of EXIF and TIFF."""

from dataclasses import replace

import numpy as np

from .raster import Move, Raster, moved_transform

# The axes to reverse, after swapping rows and columns for orientations 5 to 8.
FLIPS = {2: "X", 3: "YX", 4: "Y", 5: "", 6: "X", 7: "YX", 8: "Y"}


def turned_upright(raster: Raster, orientation: object) -> Raster:
    """The image as a viewer shows it. `metadata["orientation"]` remembers the turn."""
    if not isinstance(orientation, int) or not 1 <= orientation <= 8:
        return raster
    pixels, spacing, axes = raster.pixels, raster.spacing, raster.axes
    if orientation >= 5:
        pixels = pixels.swapaxes(axes.index("Y"), axes.index("X"))
        spacing = {{"X": "Y", "Y": "X"}.get(axis, axis): step for axis, step in spacing.items()}
    for axis in FLIPS.get(orientation, ""):
        pixels = np.flip(pixels, axes.index(axis))
    metadata = {**raster.metadata, "orientation": int(orientation)}
    return replace(raster, pixels=pixels, spacing=spacing, metadata=metadata)


def turned_back(raster: Raster) -> Raster:
    """The image as it is stored, which is from now on taken for upright."""
    orientation = raster.metadata.get("orientation", 1)
    stored = turned_upright(raster, {6: 8, 8: 6}.get(orientation, orientation))
    return replace(stored, metadata={**raster.metadata, "orientation": 1})


def flipped(raster: Raster) -> Raster:
    """The same map with its rows in the opposite order."""
    assert raster.transform is not None
    return replace(
        raster,
        pixels=np.flip(raster.pixels, raster.axes.index("Y")),
        transform=moved_transform(raster.transform, Move(), Move(-1, raster.sizes["Y"] - 1)),
        std=None,
    )
