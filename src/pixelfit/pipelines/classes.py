"""A map that may hold classes is not smoothed on a guess."""

import numpy as np

from ..estimation.classes import looks_like_classes
from ..execution.survey import survey
from ..formats.raster import Raster
from ..formats.registry import formats
from ..tasks.containers import unwrap
from ..tasks.planning import executor_for, prepare
from ..tasks.request import Request


def refuse_undeclared(image: Raster, request: Request) -> None:
    if request.classes is not None or image.classes or not _may_be_map(image):
        return
    bare = unwrap(image, Request("denoise"))
    plan, source = prepare(bare.pixels, bare.request)
    samples = survey(executor_for(plan, source), source)
    if looks_like_classes([np.ma.masked_array(s.pixels, ~s.known()) for s in samples]):
        raise ValueError(
            "its values look like classes or labels; give --classes to keep them apart, or "
            "--no-classes to treat them as measurements"
        )


def _may_be_map(image: Raster) -> bool:
    """One band of integers, unless it is a plain picture such as a scan or line art."""
    if image.dtype.kind == "f" or image.sizes.get("C", 1) > 1 or image.mosaic:
        return False
    if image.transform is not None:
        return True
    if image.format == "TIFF":
        return image.dtype.itemsize > 1 or "Z" in image.squeezed().axes
    format = formats().get(image.format or "")
    return format is None or not (format.is_picture or format.name == "DICOM")
