"""A figure of what each method sees around one pixel."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..formats import Raster
from ..methods.gp.covariance import SQUARED_EXPONENTIAL, correlation, distances
from ..methods.gp.exact import GaussianProcess
from ..methods.kernel.steering import steering_matrices
from ..observation.model import SPREAD
from ..runtime.extras import require
from ..runtime.tiles import Region, within
from ..tasks import checks
from .baselines import smoothly_filled
from .display import DisplayRange
from .planes import window_at
from .section import Section

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CONTEXT, _CLOSE_UP, _TRAINING = 256, 56, 21  # sides of windows around the pixel
_ELLIPSE_STEP = 4
_SMALLEST = 16
_MARK, _OTHERS = "#ff2d55", "#00c8ff"


def explain(image: Any, at: tuple[int, int]) -> "Figure":
    """Draw steering kernels, Gaussian-process covariances and grouped patches at (row, column).

    `image` is an array or a `Raster`; of a stack, the middle plane is used. The result is a
    Matplotlib figure, which needs the [plots] extra.

    >>> import numpy as np, pixelfit as pf
    >>> figure = pf.explain(np.tri(64), (30, 30))
    >>> figure.axes[1].get_title()
    'Steering kernels'
    """
    if np.shape(at) != (2,) or not all(isinstance(index, Integral) for index in at):
        raise TypeError(f"at must be two whole numbers, (row, column), not {at!r}")
    raster = image if isinstance(image, Raster) else Raster(checks.real_array("image", image))
    section, at = Section.of(raster), (int(at[0]), int(at[1]))
    if min(section.shape[:2]) < _SMALLEST:
        raise ValueError(f"explain needs {_SMALLEST} rows and columns, not {section.shape[:2]}")
    context = window_at(section.shape, _CONTEXT, at)
    plane = section.plane(context)
    if np.isnan(plane).all():
        raise ValueError(f"no pixel near {at[0]},{at[1]} is known; choose one closer to the data")
    figure = require("matplotlib.figure", "plots").Figure((13, 8.8), 110, layout="constrained")
    figure.suptitle(" ".join([f"Row {at[0]}, column {at[1]}.", *section.notes]))
    (overview, ellipses, patches), covariances = figure.subplots(2, 3)

    grey = smoothly_filled(plane).mean(axis=2)
    grey = ((grey - np.median(grey)) * SPREAD / (grey.std() or 1)).astype(np.float32)
    picture = np.asarray(
        DisplayRange.of(plane, raster.dtype, raster.colour == "rgb").picture(plane).convert("RGBA")
    )
    close_up, training = (window_at(section.shape, side, at) for side in (_CLOSE_UP, _TRAINING))
    _show(overview, picture, context)
    overview.set_title("Surroundings, and the windows of the other panels")
    for window in (close_up, training):
        _outline(overview, window)
    for axes in (ellipses, patches):
        _show(axes, picture[within(close_up, context)], close_up)
    _draw_kernels(ellipses, steering_matrices(grey)[within(close_up, context)], close_up, at)
    _draw_group(patches, grey, context, at)
    _draw_covariances(covariances, grey, context, training, at)
    for axes in (overview, *covariances):
        axes.plot(at[1], at[0], "+", color=_MARK, markersize=12, markeredgewidth=2)
    return figure


def _draw_kernels(axes: "Axes", matrices: np.ndarray, window: Region, at: tuple[int, int]) -> None:
    """Each kernel's outline at one standard deviation, all at one scale."""
    from matplotlib.patches import Ellipse

    first = [(index - part.start) % _ELLIPSE_STEP for index, part in zip(at, window, strict=True)]
    curvatures, directions = np.linalg.eigh(
        matrices[first[0] :: _ELLIPSE_STEP, first[1] :: _ELLIPSE_STEP]
    )
    widths = curvatures**-0.5
    widths *= 0.55 * _ELLIPSE_STEP / np.median(np.sqrt(widths.prod(axis=2)))
    for i, j in np.ndindex(widths.shape[:2]):
        row, column = (
            w.start + f + k * _ELLIPSE_STEP for w, f, k in zip(window, first, (i, j), strict=True)
        )
        angle = np.degrees(np.arctan2(*directions[i, j, :, 0]))
        style = _style((row, column) == at)
        axes.add_patch(Ellipse((column, row), *widths[i, j], angle=angle, **style))
    axes.set_title("Steering kernels")


def _draw_group(axes: "Axes", grey: np.ndarray, context: Region, at: tuple[int, int]) -> None:
    from ..methods.patch.method import similar_patches

    top, left = context[0].start, context[1].start
    corners, side = similar_patches(grey, at[0] - top, at[1] - left)
    for rank, (row, column) in enumerate(corners + np.array([top, left])):
        window = slice(row, row + side), slice(column, column + side)
        _outline(axes, window, chosen=rank == 0)
    axes.set_title(f"The {len(corners)} patches that the default method groups")


def _draw_covariances(
    panels: "list[Axes]", grey: np.ndarray, context: Region, window: Region, at: tuple[int, int]
) -> None:
    """He and Siu's model: pixels covary as far as their eight neighbours are alike."""
    blocks = sliding_window_view(np.pad(grey, 1, "reflect"), (3, 3))[within(window, context)]
    shape, blocks = blocks.shape[:2], blocks.reshape(-1, 9).astype(float)
    rings = np.delete(blocks, 4, axis=1)
    length = GaussianProcess(SQUARED_EXPONENTIAL).fit(rings, blocks[:, 4]).hyperparameters.length
    pixel = np.ravel_multi_index((at[0] - window[0].start, at[1] - window[1].start), shape)
    apart = distances(rings[[pixel]], rings)
    cases = {"fitted length scale": 1, "too short (a tenth)": 0.1, "too long (ten times)": 10}
    for axes, (name, factor) in zip(panels, cases.items(), strict=True):
        row = correlation(apart / (factor * length), SQUARED_EXPONENTIAL)
        drawn = _show(axes, row.reshape(shape), window, vmin=0, vmax=1)
        axes.set_title(f"Covariance: {name}")
    axes.figure.colorbar(drawn, ax=panels, label="share of the signal's variance", shrink=0.9)


def _show(axes: "Axes", values: np.ndarray, window: Region, **style: Any) -> Any:
    """Draw a window at its place in the image."""
    rows, columns = window
    extent = (columns.start - 0.5, columns.stop - 0.5, rows.stop - 0.5, rows.start - 0.5)
    drawn = axes.imshow(values, extent=extent, interpolation="nearest", **style)
    axes.locator_params(integer=True, nbins=6)
    axes.set_autoscale_on(False)
    return drawn


def _outline(axes: "Axes", window: Region, chosen: bool = False) -> None:
    from matplotlib.patches import Rectangle

    rows, columns = window
    corner = (columns.start - 0.5, rows.start - 0.5)
    size = (columns.stop - columns.start, rows.stop - rows.start)
    axes.add_patch(Rectangle(corner, *size, **_style(chosen)))


def _style(chosen: bool) -> dict[str, Any]:
    colour, width = (_MARK, 2.2) if chosen else (_OTHERS, 1.0)
    return {"fill": False, "edgecolor": colour, "linewidth": width, "zorder": 2 + chosen}
