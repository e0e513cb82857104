"""Maps made from files: the layers of an elevation model, and gridded samples."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from ..formats import check_writable, read
from ..formats.table import Samples
from ..geo import terrain
from ..geo.gridding import Cells, precise_enough, surface_on
from ..runtime.progress import announce_compiling
from .outputs import check_outputs, write_together

_log = logging.getLogger("pixelfit")


def derive_files(
    source: Path,
    paths: list[Path | None],
    light: tuple[float, ...],
    overwrite: bool,
    **fitting: Any,
) -> None:
    """`paths` are for the bands, slope and hillshade; `light` is z-factor, azimuth and altitude."""
    check_outputs(paths, [source], overwrite)
    raster = terrain.one_band(read(source)) if any(paths[1:]) else read(source)
    layers = (
        terrain.bands,
        lambda fit: terrain.slope_of(fit, light[0]),
        lambda fit: terrain.hillshade_of(fit, *light),
    )
    wanted = {path: layer for path, layer in zip(paths, layers, strict=True) if path}
    sketch = terrain.placeholder(raster)
    formats = {path: check_writable(path, layer(sketch)) for path, layer in wanted.items()}
    announce_compiling()
    fit = terrain.fit_raster(raster, **fitting)
    rasters = {p: terrain.with_declared_gaps(wanted[p](fit), formats[p]) for p in wanted}
    write_together(rasters, overwrite)


def write_grid(
    samples: Samples, cells: Cells, paths: list[Path], overwrite: bool, **fitting: Any
) -> None:
    """`paths` are for the surface and, if there is a second, for its standard error."""
    planned = cells.raster(np.broadcast_to(precise_enough(samples.values)(0), cells.shape))
    for path in paths:
        check_writable(path, planned)
    _describe(samples, cells)
    announce_compiling()
    layers = surface_on(cells, samples, len(paths) > 1, **fitting)
    if empty := int(np.isnan(layers[0].pixels).sum()):
        _log.info("%s cells lie beyond --max-distance and are empty", f"{empty:,}")
    write_together(dict(zip(paths, layers, strict=True)), overwrite)


def _describe(samples: Samples, cells: Cells) -> None:
    x, y, value = samples.names
    rows, columns = cells.shape
    _log.info(
        f"gridding {len(samples.values):,} samples of %r at %r, %r "
        f"to {columns:,} x {rows:,} cells, {cells.crs or 'with no coordinate system'}",
        *(value, x, y),
    )
    for count, lack in ((samples.without_value, "value"), (samples.without_place, "position")):
        if count:
            _log.warning(f"skipped {count:,} {'row' if count == 1 else 'rows'} without a {lack}")
