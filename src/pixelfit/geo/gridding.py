"""Samples to a raster: where the cells lie, and how distance is measured."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..formats import Raster
from ..formats.epsg import is_geographic
from ..formats.table import Samples
from ..runtime.nodata import gaps_of
from ..tasks import checks
from ..tasks.request import BoundsChoice
from ..tasks.surface import fit_surface

MOST_CELLS = 100_000_000
_BLOCK = 512  # cells along the side of a block that is evaluated at once
_FLAT_WITHIN = np.cos(np.radians(20))  # of its centre, a region's plan view is true to 6%


@dataclass(frozen=True)
class Cells:
    west: float
    north: float
    spacing: float
    shape: tuple[int, int]
    crs: str | None
    degrees: bool

    def centres(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The (rows, columns, 2) map coordinates of these cells."""
        x, y = self.west + (columns + 0.5) * self.spacing, self.north - (rows + 0.5) * self.spacing
        return np.stack(np.meshgrid(x, y), axis=-1)

    def blocks(self) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
        rows, columns = self.shape
        for top in range(0, rows, _BLOCK):
            for left in range(0, columns, _BLOCK):
                bottom, right = min(top + _BLOCK, rows), min(left + _BLOCK, columns)
                places = self.centres(np.arange(top, bottom), np.arange(left, right))
                yield np.s_[top:bottom, left:right], places

    def raster(self, pixels: np.ndarray) -> Raster:
        transform = (self.spacing, 0, self.west, 0, -self.spacing, self.north)
        return Raster.georeferenced(pixels, transform, self.crs)


def grid(
    points: ArrayLike,
    values: ArrayLike,
    spacing: float,
    *,
    crs: str | int | None = None,
    edges: Sequence[float] | None = None,
    max_distance: float | None = None,
    method: str = "gp",
    noise: Any = "auto",
    bounds: BoundsChoice = "auto",
    return_std: bool = False,
    workers: int | None = None,
) -> Any:
    """A north-up `Raster` through `values` at (x, y) `points`, with cells of side `spacing`.

    If the EPSG code `crs` is geographic, x and y are longitude and latitude, and distances are
    taken on the globe. `edges` are west, south, east and north. Cells further than `max_distance`
    from any sample stay empty. The other keywords are those of `fit_surface`.

    >>> import pixelfit as pf
    >>> pf.grid([(7, 50), (8, 50), (7, 51), (8, 51)], [1, 2, 3, 4], 0.25, crs=4326).shape
    (5, 5)
    """
    places, levels = checks.real_array("points", points), checks.real_array("values", values)
    if levels.ndim != 1 or places.shape != (len(levels), 2):
        raise ValueError(f"points must be (n, 2) for n values, not {places.shape}")
    if not (0 < spacing < np.inf and (max_distance is None or max_distance > 0)):
        raise ValueError("spacing and max_distance must be numbers above 0")
    usable = np.isfinite(places).all(axis=1) & ~gaps_of(levels)
    samples = Samples(places[usable] * 1.0, levels[usable], None, ["x", "y", "value"], False, 0, 0)
    code = Raster.georeferenced([[0]], (1, 0, 0, 0, -1, 0), crs).crs
    noise = np.asarray(noise)[usable] if np.shape(noise) == usable.shape else noise
    cells = plan_grid(samples, spacing, edges, code)
    fitting = {"method": method, "noise": noise, "bounds": bounds}
    layers = surface_on(cells, samples, return_std, max_distance, workers=workers, **fitting)
    return tuple(layers) if return_std else layers[0]


def plan_grid(
    samples: Samples, spacing: float, edges: Sequence[float] | None, crs: str | None
) -> Cells:
    """Cells from the north-west corner of `edges`, or centred on the outermost samples."""
    crs = crs or ("EPSG:4326" if samples.degrees else None)
    degrees = crs is not None and is_geographic(crs)
    if samples.degrees and not degrees:
        raise ValueError(
            f"{samples.names[0]!r} and {samples.names[1]!r} are degrees, but {crs} is projected; "
            "--crs says what the coordinates are, and does not convert them"
        )
    if degrees:
        _check_degrees(samples)
    x, y = samples.points.T
    # A spacing meant as metres would give one cell.
    if degrees and edges is None and 0 < np.ptp(samples.points, axis=0).max() < spacing:
        raise ValueError(
            f"--spacing is in degrees here, and {spacing:g} is wider than all the samples; "
            f"{spacing:g} m of latitude is {spacing / 111_195:.3g} degrees"
        )
    if edges is None:
        west, east = _narrowest_span(x) if degrees else (x.min(), x.max())
        counts = np.rint(np.array([np.ptp(y), east - west]) / spacing) + 1
        west, north = west - spacing / 2, y.max() + spacing / 2
    else:
        west, south, east, north = edges
        east += 360 if degrees and west > 0 > east else 0
        if west >= east or south >= north or (degrees and max(north, -south) > 90 + spacing):
            raise ValueError("--bounds must be west,south,east,north, in that order")
        counts = np.ceil(np.array([north - south, east - west]) / spacing * (1 - 1e-9))
    if counts.prod() > MOST_CELLS:
        raise ValueError(
            f"cells of {spacing:g}{' degrees' if degrees else ''} make a grid of "
            f"{counts[1]:,.9g} x {counts[0]:,.9g}, and the limit is {MOST_CELLS:,} cells; "
            "raise --spacing, or give --bounds"
        )
    cells = Cells(
        float(west), float(north), spacing, (int(counts[0]), int(counts[1])), crs, degrees
    )
    _check_overlap(cells, samples)
    return cells


def _check_degrees(samples: Samples) -> None:
    for name, angles, limit in zip(samples.names, samples.points.T, (360, 90), strict=False):
        if abs(worst := angles[np.abs(angles).argmax()]) > limit:
            raise ValueError(
                f"column {name!r} holds {worst:.12g}, but degrees must lie within {limit} of 0; "
                "x is the longitude and y the latitude"
            )


def _narrowest_span(longitudes: np.ndarray) -> tuple[float, float]:
    """West and east, across the table's 180th or 0th meridian if that halves the width."""
    ordered = np.sort(longitudes)
    gaps = np.diff(ordered)
    if not len(gaps) or 360 - gaps.max() > np.ptp(ordered) / 2 or np.ptp(ordered) > 360:
        return ordered[0], ordered[-1]
    west, east = ordered[gaps.argmax() + 1], ordered[gaps.argmax()]
    return (west - 360, east) if west > 180 else (west, east + 360)


def _check_overlap(cells: Cells, samples: Samples) -> None:
    offsets = (samples.points - (cells.west, cells.north)) * (1, -1)
    if cells.degrees:
        offsets[:, 0] %= 360
    # A small grid may lie between the samples, but not wholly beside them.
    size = np.array(cells.shape[::-1]) * cells.spacing
    west_of = cells.degrees and np.ptp(offsets[:, 0]) > 180
    inside = (offsets.max(axis=0) >= 0) & (offsets.min(axis=0) <= size)
    if not (inside | (west_of, False)).all():
        (west, south), (east, north) = samples.points.min(axis=0), samples.points.max(axis=0)
        raise ValueError(
            "--bounds (west,south,east,north) lies outside the samples, "
            f"which span {west:.12g},{south:.12g},{east:.12g},{north:.12g}"
        )


def surface_on(
    cells: Cells, samples: Samples, return_std: bool, max_distance: float | None, **fitting: Any
) -> list[Raster]:
    """The samples' surface at the cells' centres, then its standard error if asked for."""
    layers: np.ndarray = np.empty((1 + return_std, *cells.shape), precise_enough(samples.values))
    project = _projection(samples, cells)
    is_near = _nearness(samples, cells, max_distance, checks.workers(fitting["workers"]))
    surface = fit_surface(project(samples.points), samples.values, **fitting)
    for block, places in cells.blocks():
        query = np.where(is_near(places)[..., None], project(places), np.nan)
        results = surface(query, return_std=True) if return_std else [surface(query)]
        for pixels, result in zip(layers, results, strict=True):
            pixels[block] = result
    return list(map(cells.raster, layers))


def precise_enough(values: np.ndarray) -> type:
    """float32, unless it would round away the variation, as in gravity readings near 981,000."""
    largest, spread = np.abs(values).max(), np.ptp(values)
    fits = largest == 0 or (1e-30 < largest < 1e30 and largest < 1000 * spread)
    return np.float32 if fits else np.float64


def _on_sphere(places: np.ndarray) -> np.ndarray:
    longitude, latitude = np.moveaxis(np.radians(places), -1, 0)
    ring = np.cos(latitude)
    return np.stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)], axis=-1)


def _projection(samples: Samples, cells: Cells) -> Callable[[np.ndarray], np.ndarray]:
    """Coordinates in which distances are true: a region seen from above, or the globe in 3-D."""
    if not cells.degrees:
        return lambda places: places
    directions = _on_sphere(samples.points)
    x, y, z = directions.mean(axis=0)
    longitude, latitude = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    east, north, up = _on_sphere(
        np.array([[longitude + 90, 0], [longitude, latitude + 90], [longitude, latitude]])
    )
    outline = _on_sphere(cells.centres(*(np.linspace(0, n - 1, 9) for n in cells.shape)))
    if min((directions @ up).min(), (outline @ up).min()) < _FLAT_WITHIN:
        return _on_sphere
    return lambda places: np.einsum("...i,ji->...j", _on_sphere(places), [east, north])


def _nearness(
    samples: Samples, cells: Cells, distance: float | None, workers: int
) -> Callable[[np.ndarray], np.ndarray]:
    """Tests whether places lie within `distance` of a sample; on the globe, in degrees of arc."""
    if distance is None:
        return lambda places: np.ones(places.shape[:-1], bool)
    from scipy.spatial import KDTree

    embed: Any = _on_sphere if cells.degrees else np.asarray
    chord = 2 * np.sin(np.radians(min(distance, 180)) / 2) if cells.degrees else distance
    tree, reach = KDTree(embed(samples.points), balanced_tree=False), chord * (1 + 1e-9)
    return lambda places: np.isfinite(
        tree.query(embed(places), distance_upper_bound=reach, workers=workers)[0]
    )
