"""From whatever `psf=` was given to the blur itself."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from ..execution.executor import Executor
from ..execution.plan import Plan
from ..execution.source import Source
from ..execution.survey import survey
from ..execution.units import Units
from ..formats.raster import Microscope, Raster
from ..formats.units import factor
from ..observation.blur import Blur
from ..observation.gaps import smooth_guess
from ..observation.mosaic import colour_mask, interpolated
from ..observation.optics import Optics
from ..observation.psf import cropped, resampled
from ..runtime.tiles import Region
from . import checks, mosaics
from .containers import unwrap
from .planning import executor_for, prepare
from .request import Request

_log = logging.getLogger("pixelfit")
_WINDOWS = {"image": (1, 768, 768), "volume": (96, 256, 256)}
_MOST_VOXELS = 2**23
_PRINTED = ("PNG", "JPEG", "WebP", "BMP", "GIF")  # their resolution is one for paper
_SAME_PIXELS, _MOST_RESAMPLING = 0.01, 20


def settled(image: Any, request: Request, executor: Executor | None = None) -> Request:
    """The request with a `Blur` for its psf, unless that is none or a Gaussian's sigma."""
    psf = request.psf
    if not isinstance(psf, str | Optics | Raster) and np.ndim(psf) < 2:
        return request
    return replace(request, psf=blur_of(image, request, executor))


def blur_of(image: Any, request: Request, executor: Executor | None = None) -> Blur:
    """The blur on the image's own pixels. A lazy image is sampled at once, if it must be."""
    psf = request.psf
    if isinstance(psf, Blur):
        return psf
    if isinstance(psf, str) and psf != "auto":
        raise ValueError(
            f'psf must be "auto", an array, a Gaussian\'s sigma or Optics, not {psf!r}; '
            "read files with pixelfit.read"
        )
    bare = unwrap(image, request)
    plan, source = prepare(bare.pixels, replace(bare.request, psf=None, guide=None))
    if isinstance(psf, Optics):
        return _from_optics(
            _completed(psf, image), _micrometres(image, request, plan), plan, source
        )
    if isinstance(psf, str):
        return _estimated(image, request, plan, source, executor or executor_for(plan, source))
    steps = _pixel_ratios(psf, image) if isinstance(psf, Raster) else None
    return _given(bare.request.psf, steps, plan)


def _given(value: Any, steps: list[float] | None, plan: Plan) -> Blur:
    from ..estimation.blur.measured import cleaned

    psf = np.asarray(checks.real_array("psf", value), float)
    if 2 <= psf.ndim <= plan.layout.spatial_axes and np.isfinite(psf).all():
        if (measured := cleaned(psf.reshape(-1, *psf.shape[-2:]))) is not None:
            psf = measured[0].reshape(measured[0].shape[-psf.ndim :])
            _log.info("took a background of %.4g and noise of %.2g off the psf", *measured[1:])
        if steps is not None and psf.sum() > 0:
            psf = resampled(np.pad(psf, [(0, 1 - side % 2) for side in psf.shape]), steps)
            ratios = " x ".join(f"{step:.3g}" for step in steps)
            _log.info("resampled the psf to the image's pixels, which are %s of its own", ratios)
    return Blur(cropped(checks.point_spread(psf, plan.layout, plan.extent[1:])))


def _pixel_ratios(psf: Raster, image: Any) -> list[float] | None:
    """The image's pixel size over the psf's along each axis, if both files state one."""
    if not isinstance(image, Raster) or not (_is_measured(psf) and _is_measured(image)):
        return None
    if (gain := 1 if psf.unit == image.unit else factor(image.unit, psf.unit)) is None:
        return None
    ratios = [
        gain * image.spacing[axis] / psf.spacing[axis]
        if axis in image.spacing and axis in psf.spacing and psf.sizes[axis] > 1
        else 1.0
        for axis in image.spatial_axes
    ]
    if (furthest := max(max(ratios), 1 / min(ratios))) > _MOST_RESAMPLING:
        raise ValueError(
            f"the psf's file and the image's state pixel sizes that differ {furthest:.3g} times; "
            "correct one of them"
        )
    return ratios if furthest > 1 + _SAME_PIXELS else None


def _is_measured(raster: Raster) -> bool:
    return raster.unit not in (None, "pixel", "inch") and raster.format not in _PRINTED


def _estimated(
    image: Any, request: Request, plan: Plan, source: Source, executor: Executor
) -> Blur:
    """From stars or beads; else from the optics that the file states; else from edges."""
    from ..estimation.blur.estimate import Window, from_edges, from_stars

    blocks = _windows(executor, plan, source)
    units, windows = Units.of(blocks), []
    for block in blocks:
        if (known := block.ordinary()[0]).any(axis=(1, 2, 3)).all():
            values = units.normalise(block.pixels[0], known)
            values = values if known.all() else smooth_guess(values, known)
            if pattern := mosaics.pattern_in(image, request):
                mask = colour_mask(pattern, values.shape, block.corner[2:])
                values, known = interpolated(values.repeat(3, 0), mask), known.repeat(3, 0)
            windows.append(Window.of(values, known))
    if not windows:
        return Blur(np.ones((1, 1, 1)))
    found = from_stars(windows, plan.layout.temporal)
    if found is None and isinstance(image, Raster) and image.microscope is not None:
        try:
            optics = _completed(Optics(), image)
            return _from_optics(optics, _micrometres(image, request, plan), plan, source)
        except ValueError as error:
            _log.info("the file's optics do not give a psf: %s", error)
    found = found or from_edges(windows)
    _log.info("%s", found.note)
    return found.blur


def _windows(executor: Executor, plan: Plan, source: Source) -> tuple[Source, ...]:
    """The survey's windows, grown until they hold a wide blur, and none twice."""
    is_volume = source.extent[1] > 1 and not plan.layout.temporal
    sides = np.minimum((1, *_WINDOWS["volume" if is_volume else "image"]), source.extent)
    sides[1] = min(source.extent[1], 2) if plan.layout.temporal else sides[1]
    corners: list[np.ndarray] = []
    for sample in survey(executor, source):
        middle = np.add(sample.corner, np.array(sample.extent) // 2)
        corner = np.clip(middle - sides // 2, 0, source.extent - sides)
        if all(np.any(np.abs(corner - other) >= 0.7 * sides) for other in corners):
            corners.append(corner)
    most = max(_MOST_VOXELS // (sides.prod() * source.pixels.shape[1]), 1)
    regions: list[Region] = [tuple(map(slice, c.tolist(), (c + sides).tolist())) for c in corners]
    return executor.fetch(*map(source.crop, regions[:most]))


def _completed(optics: Optics, image: Any) -> Optics:
    """With the file's word for whatever was left open."""
    stated = (image.microscope if isinstance(image, Raster) else None) or Microscope()

    def wavelengths(listed: tuple[float | None, ...]) -> list[float] | None:
        given = [each for each in listed if each]
        return [each or sum(given) / len(given) for each in listed] if given else None

    own = {name: value for name, value in vars(optics).items() if value is not None}
    of_file: dict[str, Any] = {
        "na": stated.na,
        "wavelength": wavelengths(stated.emission),
        "immersion": stated.immersion,
        "confocal": stated.confocal,
        "excitation": None if "wavelength" in own else wavelengths(stated.excitation),
    }
    return Optics(**of_file | own)


def _micrometres(image: Any, request: Request, plan: Plan) -> tuple[float, ...]:
    spacing = request.spacing
    if spacing is None and isinstance(image, Raster) and _is_measured(image):
        gain, axes = factor(image.unit, "µm"), image.spatial_axes
        if gain is not None and all(axis in image.spacing for axis in axes):
            spacing = [gain * image.spacing[axis] for axis in axes]
    elif spacing is None and not isinstance(image, Raster):
        spacing = unwrap(image, request).spacing
    if spacing is None:
        raise ValueError(
            "a microscope's psf needs the voxel size, which the image does not state; "
            "give spacing (--spacing) in micrometres"
        )
    return checks.per_axis("spacing", spacing, plan.layout)


def _from_optics(optics: Optics, spacing: tuple[float, ...], plan: Plan, source: Source) -> Blur:
    channels = source.pixels.shape[1]
    if optics.channels not in (1, channels):
        raise ValueError(f"there are {optics.channels} wavelengths for {channels} channels")
    shape = (1 if plan.layout.temporal else plan.extent[1], *plan.extent[2:])
    psfs = [optics.psf(spacing, shape, channel) for channel in range(optics.channels)]
    sides = np.max([psf.shape for psf in psfs], axis=0)
    colours = np.array([np.pad(p, ((sides - p.shape) // 2)[:, None]) for p in psfs])
    _log.info("computed the psf of %s", optics)
    return Blur(colours.mean(axis=0), colours=colours if len(psfs) > 1 else None)
