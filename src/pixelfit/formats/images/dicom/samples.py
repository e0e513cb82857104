"""A DICOM data set's stored samples, out of any compression, and colour as RGB."""

from typing import Any

import numpy as np

from ...registry import check_claim
from ...values import native
from .attributes import frame_count

_ROOT = "1.2.840.10008.1.2.4."
# pydicom needs plug-ins for these, which imagecodecs has anyway.
_DECODERS = {
    **dict.fromkeys(("51", "57", "70"), "jpeg_decode"),
    **dict.fromkeys(("80", "81"), "jpegls_decode"),
    **dict.fromkeys(("201", "202", "203"), "jpeg2k_decode"),
}
_JPEG_2000 = (_ROOT + "90", _ROOT + "91")
_ALWAYS_LOSSY = (_ROOT + "50", _ROOT + "51")
_YBR_TO_RGB = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]], np.float32)
_PALETTE = slice(0x00281100, 0x00281300)
_CALIBRATION = slice(0x00186044, 0x0018605B)  # what the indices in an ultrasound region measure


def stored(dataset: Any) -> np.ndarray:
    """(frames, Y, X, 1 or 3) samples. The data set is changed to describe them."""
    if not any(name in dataset for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise ValueError("it has no pixel data: it is not an image, or it is truncated")
    shape = (frame_count(dataset), dataset.Rows, dataset.Columns)
    check_claim((*shape, dataset.SamplesPerPixel), f"u{max(dataset.BitsAllocated // 8, 1)}")
    samples = _decoded(dataset)
    # In nuclear medicine the indices are counts, and in a segmentation they are labels.
    are_data = dataset.get("Modality") in ("NM", "SEG")
    if dataset.PhotometricInterpretation == "PALETTE COLOR" and not are_data:
        samples = _through_palette(samples, dataset)
    if dataset.file_meta.TransferSyntaxUID in _ALWAYS_LOSSY:
        dataset.LossyImageCompression = "01"
    return native(samples).reshape(*shape, -1)


def _decoded(dataset: Any) -> np.ndarray:
    import imagecodecs
    from pydicom.encaps import generate_frames

    syntax, coloured = dataset.file_meta.TransferSyntaxUID, dataset.SamplesPerPixel == 3
    decoder = _DECODERS.get(syntax.removeprefix(_ROOT))
    if syntax in _JPEG_2000 and coloured and dataset.BitsAllocated > 8:  # more than Pillow reads
        decoder = "jpeg2k_decode"
    is_ybr = dataset.PhotometricInterpretation in ("YBR_FULL", "YBR_FULL_422")
    if decoder is None and not (is_ybr and dataset.BitsAllocated > 8):
        return dataset.pixel_array
    if decoder is None:
        dataset.pixel_array_options(raw=True)
        return _as_rgb(dataset.pixel_array, dataset.BitsStored)
    options = {}
    if syntax in _ALWAYS_LOSSY and coloured:  # the header names the colours, so libjpeg must not
        options = dict.fromkeys(("colorspace", "outcolorspace"), "YCbCr" if is_ybr else "RGB")
    frames = generate_frames(dataset.PixelData, number_of_frames=frame_count(dataset))
    bits = np.stack([getattr(imagecodecs, decoder)(frame, **options) for frame in frames])
    if coloured and bits.shape[1:] != (dataset.Rows, dataset.Columns, 3):
        bits = np.moveaxis(bits, 1, -1)
    dtype = np.dtype(f"{'ui'[dataset.PixelRepresentation]}{dataset.BitsAllocated // 8}")
    unused = dataset.BitsAllocated - dataset.BitsStored
    samples = (bits.astype(dtype) << unused) >> unused  # extends the sign
    return _as_rgb(samples, dataset.BitsStored) if is_ybr else samples


def _as_rgb(ybr: np.ndarray, bits: int) -> np.ndarray:
    centred = ybr - np.array([0, 1, 1], np.float32) * 2 ** (bits - 1)
    return np.clip(np.rint(centred @ _YBR_TO_RGB.T), 0, 2**bits - 1).astype(ybr.dtype)


def _through_palette(indices: np.ndarray, dataset: Any) -> np.ndarray:
    """A palette's entries have 16 bits, but most kinds of image allow RGB only in 8."""
    from pydicom.pixels import apply_color_lut

    table = apply_color_lut(np.arange(2**dataset.BitsStored).astype(indices.dtype), dataset)[:, :3]
    if dataset.BitsAllocated == 8 or dataset.get("Modality") in ("US", "IVUS"):
        table = (table >> 8 if table.max() > 255 else table).astype(np.uint8)
    dataset.BitsAllocated = dataset.BitsStored = 8 * table.itemsize
    del dataset[_PALETTE]
    for region in dataset.get("SequenceOfUltrasoundRegions") or ():
        del region[_CALIBRATION]
    return table.take(indices, axis=0, mode="wrap")
