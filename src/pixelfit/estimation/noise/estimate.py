"""Estimating a noise model from the noisy data alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...observation.model import SPREAD, Observation
from ...observation.noise import Curve, NoiseModel, Place
from ...observation.spectrum import Spectrum, band_groups
from ...observation.stripes import without_stripes
from .blocks import FREQUENCY, Blocks
from .counts import counting_curve
from .curve import fit_curve
from .field import field_at, fit_field
from .floor import LEAST, Signs, colourfulness
from .jpeg import with_jpeg_damage
from .readings import Bins, Readings
from .spectrum import fit_spectrum
from .stripes import stripe_sizes

_SLOPES = (1.45, 1.85)  # their power over that of the next frequencies: in noise, and in any scene
_RISES = (1.1, 1.5)  # the power of the brighter blocks over that of the darker
_GREY = 0.003  # a picture whose second colour has less of the first's variance is grey
_FIELD_MARGIN = 0.2  # a field is smoother than the truth
_LEAST_DOUBT = 1e-3 * SPREAD  # an estimate never means "exact"


class _Levels(NamedTuple):
    curves: list[Curve]
    field: np.ndarray | None
    live: np.ndarray  # the numbers of the channels that have noise
    shared: np.ndarray  # True for the blocks that are usable in all of those
    relative: Readings | None  # of those blocks, over the curves and the field


def estimate_noise_model(
    windows: Sequence[Observation], places: Sequence[Place], wide: int
) -> NoiseModel:
    """The noise of the image that these windows were cut from.

    The first `wide` of them are large enough to show stripes, and the grid of a JPEG.
    """
    stripes = stripe_sizes(windows[:wide])
    if stripes is not None:
        windows = [replace(w, values=without_stripes(w.values, w.known, stripes)) for w in windows]
    channels = len(windows[0].values)
    is_grey = channels > 1 and all((w.values == w.values[0]).all() for w in windows)
    parts = [
        _in_bands([_bands_of(window, bands) for window in windows], places)
        for bands in ([slice(1)] if is_grey else band_groups(channels))
    ]
    model = parts[0] if len(parts) == 1 else _joined(parts)
    if is_grey:  # stored as colour
        spectrum = replace(model.spectrum or Spectrum.white(1), colours=np.ones((channels, 1)))
        powers = spectrum.powers[:1]
        model = replace(model.repeated(channels), spectrum=replace(spectrum, powers=powers))
    return replace(with_jpeg_damage(model, windows[:wide]), stripes=stripes)


def _bands_of(window: Observation, bands: slice) -> Observation:
    known = None if window.known is None else window.known[bands]
    return replace(window, values=window.values[bands], known=known)


def _joined(parts: list[NoiseModel]) -> NoiseModel:
    """Groups of bands as one model. Each says as much of the field as the others."""
    from scipy.linalg import block_diag

    curves = tuple(part.curve(channel) for part in parts for channel in range(part.channels))
    spectrum = None
    if any(part.spectrum for part in parts):
        spectra = [part.spectrum or Spectrum.white(part.channels) for part in parts]
        spectrum = Spectrum(
            block_diag(*(each.colours for each in spectra)),
            np.concatenate([each.powers for each in spectra]),
            float(np.mean([each.slices for each in spectra])),
        )
    fields = [part.field for part in parts if part.field is not None]
    return NoiseModel(
        np.concatenate([part.std for part in parts]),
        curves if any(curve.varies for curve in curves) else None,
        spectrum,
        np.prod(fields, axis=0) ** (1 / len(parts)) if fields else None,
        margin=float(np.mean([part.margin for part in parts])),
        doubt=np.concatenate([part.doubt for part in parts if part.doubt is not None]),
    )


def _in_bands(windows: Sequence[Observation], places: Sequence[Place]) -> NoiseModel:
    blocks = Blocks.of(windows, places)
    counted = [counting_curve(windows, channel) for channel in range(len(blocks.means))]
    blocks.usable[[curve is not None for curve in counted]] = False
    levels = _levels(blocks)
    curves = [known or curve for known, curve in zip(counted, levels.curves, strict=True)]
    model = NoiseModel.of(curves, list(blocks.means))
    model = replace(model, field=levels.field, doubt=np.full(len(curves), _LEAST_DOUBT))
    return _with_spectrum(model, blocks, levels)


def _levels(blocks: Blocks) -> _Levels:
    """Each channel's curve and the field that they share, fitted in turn."""
    power, signs = np.square(_own_parts(blocks)), _signs(blocks)
    readings = {
        c: Readings.of(means[usable], power[c].compress(usable, -1), blocks.overlap, signs)
        for c, (means, usable) in enumerate(zip(blocks.means, blocks.usable, strict=True))
        if usable.any()
    }
    curves = [Curve.constant(0)] * len(power)
    field, factor = None, np.ones(power.shape[-1])
    for last in (False, False, True):
        for c, each in readings.items():
            curves[c] = fit_curve(each.over(factor[blocks.usable[c]]), blocks.saturated[c])
        live = np.flatnonzero([curve.variances.any() for curve in curves])
        shared = np.logical_and.reduce(blocks.usable[live])
        if not (len(live) and shared.any()):
            return _Levels(curves, None, live, shared, None)
        parts = ((readings[c].part(shared[blocks.usable[c]]), curves[c]) for c in live.tolist())
        relative = Readings.pooled([part.over(curve(part.means)) for part, curve in parts])
        found = fit_field(relative, blocks.places[:, shared]) if blocks.whole and not last else None
        if found is None:
            break
        field, factor = found, field_at(found, blocks.places)
    return _Levels(curves, field, live, shared, relative.over(factor[shared]))


def _with_spectrum(model: NoiseModel, blocks: Blocks, levels: _Levels) -> NoiseModel:
    """The model with its spectrum, which also sets the size of its curves."""
    _, field, live, shared, relative = levels
    if relative is None or not blocks.whole:
        return model
    curves = list(map(model.curve, range(model.channels)))
    expected = np.array([curves[c](blocks.means[c, shared]) for c in live])
    if field is not None:
        expected *= field_at(field, blocks.places[:, shared])
    coefficients = blocks.coefficients[live].compress(shared, axis=-1)
    coefficients /= np.sqrt(expected[:, None, None], dtype=np.float32)
    bins = Bins.of(relative, expected.mean())
    variances, spectrum, doubts, margin = fit_spectrum(
        coefficients, bins, expected.mean(axis=0), relative, blocks.temporal
    )
    margin += 0 if field is None else _FIELD_MARGIN * min(float(np.log(field).std()), 0.5)
    doubt = np.full(model.channels, _LEAST_DOUBT)
    doubt[live] = np.hypot(np.sqrt(doubts) * model.std[live], _LEAST_DOUBT)
    for c, variance in zip(live, variances, strict=True):
        curves[c] = curves[c].times(variance * (variance * model.std[c] ** 2 > LEAST))
    if spectrum is not None:
        colours = np.eye(model.channels)[:, live] @ spectrum.colours
        spectrum = Spectrum.of(colours, spectrum.powers, spectrum.slices)
    model = NoiseModel.of(curves, list(blocks.means))
    return replace(model, spectrum=spectrum, field=field, margin=margin, doubt=doubt)


def _detail(blocks: Blocks, finest: int) -> np.ndarray:
    """The (C, frequencies, N) coarser coefficients of the blocks that all channels can use."""
    frequencies = (FREQUENCY > 1) & (finest >= FREQUENCY)
    return blocks.coefficients[:, 0, frequencies].compress(blocks.usable.all(axis=0), axis=-1)


def _covariance(detail: np.ndarray) -> np.ndarray:
    rows = detail.reshape(len(detail), -1)
    return (rows @ rows.T).astype(float)


def _signs(blocks: Blocks) -> Signs:
    detail = _detail(blocks, 5)
    if not (detail.size and blocks.whole):
        return Signs()
    energy = np.square(detail).sum(axis=(0, 1))
    is_flat = energy <= np.median(energy)
    flat = detail.compress(is_flat, axis=-1)
    usable, first_layer = blocks.usable.all(axis=0), blocks.coefficients[:, 0]
    slopes, following = (
        np.square(first_layer[:, k == FREQUENCY].compress(usable, -1)).mean(axis=(0, 1))
        for k in (1, 2)
    )
    steepness = np.median(slopes / (following + LEAST))
    brightness = blocks.means[:, usable].mean(axis=0)
    halves = (brightness > np.median(brightness), brightness <= np.median(brightness))
    bright, dark = (np.median(energy[half]) + LEAST if half.any() else LEAST for half in halves)
    speckled = float(
        np.interp(steepness, _SLOPES, (1, 0)) * np.interp(bright / dark, _RISES, (0, 1))
    )
    if len(flat) == 1:
        return Signs(speckled=speckled)
    colourful = colourfulness(np.linalg.eigvalsh(_covariance(flat))[::-1])
    *_, second, first = np.linalg.eigvalsh(np.cov(blocks.means, ddof=0))
    plain = (1 - colourful) * min(second / (_GREY * first + LEAST), 1)
    return Signs(colourful, plain, speckled * (1 - plain) ** 2)


def _own_parts(blocks: Blocks) -> np.ndarray:
    """The coefficients, less what the other channels predict: among many bands, that is scene."""
    channels = len(blocks.means)
    if channels == 1 or not blocks.whole or (detail := _detail(blocks, 9))[0].size < 20 * channels:
        return blocks.coefficients
    covariance = _covariance(detail)
    # A few colours may well share their noise, so they predict little of each other.
    ridge = (5 / channels) ** 6 + 1e-5
    precision = np.linalg.inv(covariance + np.diag(ridge * covariance.diagonal() + 1e-20))
    residuals = precision / precision.diagonal()[:, None]
    # A prediction brings some of the other channels' noise along.
    variances = np.sum(residuals @ covariance * residuals, axis=1) + 1e-30
    residuals *= np.sqrt(variances / (np.square(residuals) @ variances))[:, None]
    return np.tensordot(residuals.astype(np.float32), blocks.coefficients, 1)
