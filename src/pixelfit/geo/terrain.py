"""A raster's derivatives along the map's own axes, and the layers that are made from them."""

import logging
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any, Literal, get_args

import numpy as np

from ..formats import Raster
from ..formats.epsg import is_geographic
from ..formats.registry import Format
from ..runtime.nodata import with_gaps
from ..tasks import checks
from ..tasks.derivatives import derivatives

Gaps = Literal["keep", "bridge", "fill"]

_EQUATOR_RADIUS, _ECCENTRICITY_SQUARED = 6378137.0, 0.00669437999014  # WGS 84
_WEB_MERCATOR = "EPSG:3857"
_WIDEST_BRIDGED = 8  # samples

_log = logging.getLogger("pixelfit")


@dataclass(frozen=True, eq=False)
class Derived:
    """Arrays of shape (T, Z, C, Y, X), NaN where there is no estimate; axes count x, y, z."""

    raster: Raster
    value: np.ndarray
    gradient: np.ndarray  # axis first
    hessian: np.ndarray  # two axes first


def slope(
    heights: Any,
    *,
    z_factor: float = 1.0,
    bandwidth: float | None = None,
    gaps: Gaps = "bridge",
    workers: int | None = None,
) -> Raster:
    """The ground's slope in degrees, from a `Raster` or an array of heights.

    `z_factor` turns heights into the map's units, or into metres on a map in degrees. `bandwidth`
    is as in `derivatives`. `gaps` says which get an estimate: none ("keep"), those up to 8 pixels
    wide ("bridge") or all ("fill").

    >>> import numpy as np, pixelfit as pf
    >>> round(pf.slope(np.tile(np.arange(9.0), (9, 1))).pixels[4, 4])
    45
    """
    return slope_of(fit_raster(one_band(heights), bandwidth, gaps, workers), z_factor)


def hillshade(
    heights: Any,
    *,
    azimuth: float = 315.0,
    altitude: float = 45.0,
    z_factor: float = 1.0,
    bandwidth: float | None = None,
    gaps: Gaps = "bridge",
    workers: int | None = None,
) -> Raster:
    """Shaded relief from 1 to 255, with 0 in gaps. Angles are in degrees; also see `slope`."""
    fit = fit_raster(one_band(heights), bandwidth, gaps, workers)
    return hillshade_of(fit, z_factor, azimuth, altitude)


def one_band(heights: Any) -> Raster:
    raster = (
        heights if isinstance(heights, Raster) else Raster(checks.real_array("heights", heights))
    )
    if any(raster.sizes[axis] > 1 for axis in "TZC"):
        found = f"axes {raster.axes} of {raster.shape}"
        raise ValueError(f"slope and hillshade need one band of heights, not {found}")
    return raster


def fit_raster(raster: Raster, bandwidth: float | None, gaps: str, workers: int | None) -> Derived:
    checks.choice("gaps", gaps, get_args(Gaps))
    pixels, missing = _data(raster)
    volume = raster.sizes["Z"] > 1
    ground = _ground_lengths(raster)
    to_map = np.diag([raster.spacing.get(axis, 1.0) for axis in ("XYZ" if volume else "XY")])
    if raster.transform is not None:
        to_map[:2, :2] = np.reshape(raster.transform, (2, 3))[:, :2]
    # The kernel is round on the ground at the middle of the map.
    middle = [np.median(length) for length in ground[: len(to_map)]]
    spacing = np.linalg.norm(to_map * np.array(middle)[:, None], axis=0)
    squeeze = (slice(None), slice(None) if volume else 0)
    found = derivatives(
        pixels[squeeze],
        missing=missing[squeeze],
        spacing=spacing[::-1],
        bandwidth=bandwidth,
        time_axis=0,
        channel_axis=-3,
        workers=workers,
    )
    unit = "m" if _in_degrees(raster) or raster.crs == _WEB_MERCATOR else raster.unit
    unit = unit or ("map unit" if raster.transform else "unit" if raster.spacing else "pixel")
    _log.info("derivatives are per %s; the bandwidth is %.4g", unit, found.bandwidth)

    axes, dtype = len(to_map), found.value.dtype
    # The chain rule, from the array's axes (last first) to the map's.
    turn = np.linalg.inv(to_map / spacing).T[:, ::-1].astype(dtype)
    value = found.value.reshape(pixels.shape)
    gradient = np.einsum("ia,a...->i...", turn, found.gradient).reshape(axes, *value.shape)
    hessian = np.einsum("ia,jb,ab...->ij...", turn, turn, found.hessian)
    hessian = hessian.reshape(axes, axes, *value.shape)
    for axis in range(axes):
        for part in (gradient[axis], hessian[axis], hessian[:, axis]):
            part /= ground[axis]
    if (empty := _left_empty(missing, gaps)).any():
        for part in (value, gradient, hessian):
            part[..., empty] = np.nan
        _log.info("%s pixels in gaps stay empty; --gaps fill estimates them", f"{empty.sum():,}")
    return Derived(raster, value, gradient, hessian)


def placeholder(raster: Raster) -> Derived:
    """A small fit of the right kind, to ask a format whether it can hold a layer."""
    sizes, axes = raster.sizes, 3 if raster.sizes["Z"] > 1 else 2
    shape = (min(sizes["T"], 2), axes - 1, sizes["C"] - bool(raster.alpha), 2, 2)
    return Derived(raster, *(np.zeros((axes,) * rank + shape, np.float32) for rank in range(3)))


def bands(fit: Derived) -> Raster:
    """For each channel in turn: the value, the gradient, then the Hessian's upper triangle."""
    pairs = combinations_with_replacement(range(len(fit.gradient)), 2)
    stack = np.stack([fit.value, *fit.gradient, *(fit.hessian[pair] for pair in pairs)], axis=3)
    return _layer(fit, stack.reshape(*stack.shape[:2], -1, *stack.shape[-2:]))


def slope_of(fit: Derived, z_factor: float) -> Raster:
    return _layer(fit, np.degrees(np.arctan(abs(z_factor) * np.hypot(*fit.gradient))))


def hillshade_of(fit: Derived, z_factor: float, azimuth: float, altitude: float) -> Raster:
    """The cosine between the ground's normal and the light, from 1 to 255; 0 marks a gap."""
    east, north = z_factor * fit.gradient
    if fit.raster.transform is None and fit.raster.format != "FITS":
        north = -north  # a picture's rows run down the screen, a FITS image's up
    bearing, height = np.radians([azimuth, altitude]).astype(east.dtype)
    towards_light = east * np.sin(bearing) + north * np.cos(bearing)
    cosine = (np.sin(height) - np.cos(height) * towards_light) / np.sqrt(1 + east**2 + north**2)
    shades = np.nan_to_num(np.rint(1 + 254 * np.clip(cosine, 0, 1))).astype(np.uint8)
    return _layer(fit, shades)


def with_declared_gaps(raster: Raster, format: Format) -> Raster:
    """Make a hillshade's 0 the file's nodata value, where the format has one."""
    if raster.dtype != np.uint8 or not format.marks_gaps or raster.pixels.all():
        return raster
    return replace(raster, pixels=np.ma.masked_equal(raster.pixels, 0), nodata=0)


def _layer(fit: Derived, pixels: np.ndarray) -> Raster:
    return fit.raster.derived(pixels, "TZCYX").squeezed()


def _data(raster: Raster) -> tuple[np.ndarray, np.ndarray]:
    """The (T, Z, C, Y, X) pixels without their opacity, and where they are missing."""
    pixels = with_gaps(raster.arranged("TZCYX"), raster.nodata)
    values = np.ma.getdata(pixels)
    missing = np.ma.getmaskarray(pixels) | ~np.isfinite(values)
    if raster.alpha:
        return values[:, :, :-1], missing[:, :, :-1] | (values[:, :, -1:] == 0)
    return values, missing


def _in_degrees(raster: Raster) -> bool:
    geographic = is_geographic(raster.crs) if raster.crs else raster.unit == "degree"
    return raster.transform is not None and geographic


def _ground_lengths(raster: Raster) -> tuple[Any, Any, float]:
    """What a map unit along x, y and z spans on the ground, at each pixel."""
    if raster.transform is None or not (_in_degrees(raster) or raster.crs == _WEB_MERCATOR):
        return 1.0, 1.0, 1.0
    per_column, per_row, top = raster.transform[3:]
    y = top + per_row * (np.arange(raster.sizes["Y"])[:, None] + 0.5)
    if per_column:
        y = y + per_column * (np.arange(raster.sizes["X"]) + 0.5)
    if raster.crs == _WEB_MERCATOR:
        latitude = np.arctan(np.sinh(y / _EQUATOR_RADIUS))
        east, north = 1 / _EQUATOR_RADIUS, np.cos(latitude) / _EQUATOR_RADIUS  # radians a unit
    else:
        latitude = np.radians(y)
        east = north = np.radians(1)
    flattening = 1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    # A row of cells on a pole has no width; give it that of the next ring.
    least = np.radians(abs(per_row)) / 2 if _in_degrees(raster) else 0.0
    parallel = _EQUATOR_RADIUS * np.maximum(np.cos(latitude), least) / np.sqrt(flattening)
    meridian = _EQUATOR_RADIUS * (1 - _ECCENTRICITY_SQUARED) / flattening**1.5
    return parallel * east, meridian * north, 1.0


def _left_empty(missing: np.ndarray, gaps: str) -> np.ndarray:
    if gaps == "fill":
        return np.zeros_like(missing)
    if gaps == "keep" or not missing.any():
        return missing
    from scipy.ndimage import grey_opening

    # What remains of the gaps is where a square just too wide to bridge fits inside them.
    side = _WIDEST_BRIDGED + 1
    return grey_opening(missing.view(np.uint8), (1, side, 1, side, side)).view(bool)
