"""A DICOM data set's pixels: decoding, the rescale to real units, and padding."""

from typing import Any

import numpy as np

from ....runtime.nodata import gaps_of
from ...raster import Raster, Storage
from ...registry import check_claim
from ...values import native, packed, storage_for, unpacked
from .geometry import holders

_JPEG_LS = ("1.2.840.10008.1.2.4.80", "1.2.840.10008.1.2.4.81")
_JPEG = ("1.2.840.10008.1.2.4.51", "1.2.840.10008.1.2.4.57", "1.2.840.10008.1.2.4.70")
_STALE = (
    *("SmallestImagePixelValue", "LargestImagePixelValue", "IconImageSequence"),
    *("SmallestPixelValueInSeries", "LargestPixelValueInSeries"),
)


def decode(dataset: Any, frame_axis: str) -> Raster:
    from pydicom.pixels import apply_color_lut

    if "PixelData" not in dataset:
        raise ValueError("it has no integer pixel data: it is not an image, or it is truncated")
    shape = (int(dataset.get("NumberOfFrames") or 1), dataset.Rows, dataset.Columns)
    check_claim((*shape, dataset.SamplesPerPixel), f"u{max(dataset.BitsAllocated // 8, 1)}")
    stored = _stored(dataset)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        stored = apply_color_lut(stored, dataset)[..., :3]
        dataset.BitsStored = 8 * stored.dtype.itemsize
    stored = native(stored).reshape(*shape, -1)
    if stored.shape[-1] == 3:
        return Raster(stored, frame_axis + "YXC", "rgb")
    padding = _padding(dataset, stored.dtype)
    if padding:
        stored = np.where((min(padding) <= stored) & (stored <= max(padding)), padding[0], stored)
    storage = Storage(stored.dtype, *_rescale(dataset), padding[0] if padding else None)
    if (storage.slope, storage.intercept) == (1, 0):
        return Raster(
            unpacked(stored, storage), frame_axis + "YXC", nodata=storage.blank, storage=storage
        )
    return Raster(_whole(unpacked(stored, storage), storage), frame_axis + "YXC", storage=storage)


def _stored(dataset: Any) -> np.ndarray:
    """pydicom needs plug-ins for the lossless kinds of JPEG, which imagecodecs has anyway."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax not in _JPEG_LS + _JPEG:
        return dataset.pixel_array
    from imagecodecs import jpeg_decode, jpegls_decode
    from pydicom.encaps import generate_frames

    count = int(dataset.get("NumberOfFrames") or 1)
    frames = generate_frames(dataset.PixelData, number_of_frames=count)
    bits = np.stack([(jpegls_decode if syntax in _JPEG_LS else jpeg_decode)(f) for f in frames])
    dtype = np.dtype(f"{'ui'[dataset.PixelRepresentation]}{dataset.BitsAllocated // 8}")
    unused = dataset.BitsAllocated - dataset.BitsStored
    return (bits.astype(dtype) << unused) >> unused  # extends the sign


def _rescale(dataset: Any) -> tuple[float, float]:
    pairs = {
        (float(part.RescaleSlope or 1), float(part.get("RescaleIntercept") or 0))
        for part in holders(dataset, "RescaleSlope")
    }
    if len(pairs) > 1:
        raise ValueError("its frames each have a rescale of their own; convert it to NIfTI")
    return pairs.pop() if pairs else (1.0, 0.0)


def _padding(dataset: Any, dtype: np.dtype) -> list[int]:
    """The padding value, and the other end of its range if it has one."""
    given = [dataset.get(name) for name in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    # Writers often give a signed value as its unsigned bits.
    return [int(np.int64(value).astype(dtype)) for value in given if isinstance(value, int)]


def _whole(values: np.ndarray, storage: Storage) -> np.ndarray:
    """Hounsfield units and their like stay 16-bit integers."""
    plain = np.ma.filled(values, 0)
    if storage.slope == 1 and storage.intercept.is_integer() and np.abs(plain).max() < 2**15:
        whole = plain.astype(np.int16)
        return np.ma.MaskedArray(whole, values.mask) if np.ma.isMaskedArray(values) else whole
    return values


def encode(dataset: Any, raster: Raster) -> None:
    """Give the data set the raster's pixels, and everything that describes them."""
    values = native(raster.arranged("TZYXC")).reshape(-1, *(raster.sizes[a] for a in "YXC"))
    storage = storage_for(raster, values)
    if raster.format != "DICOM" and storage.dtype != values.dtype:
        storage = storage_for(Raster(values), values)
    stored, (frames, rows, columns, samples) = packed(values, storage), values.shape
    bits = 8 * stored.dtype.itemsize
    if raster.format == "DICOM" and raster.storage and dataset.BitsAllocated > 1:
        stored = np.where(gaps_of(values), stored, _allowed(stored, dataset))
    else:
        dataset.BitsStored = bits
    grey = "MONOCHROME1" if raster.metadata.get("inverted") else "MONOCHROME2"
    dataset.update(
        {
            "Rows": rows,
            "Columns": columns,
            "SamplesPerPixel": samples,
            "PhotometricInterpretation": "RGB" if samples == 3 else grey,
            "BitsAllocated": bits,
            "HighBit": dataset.BitsStored - 1,
            "PixelRepresentation": int(stored.dtype.kind == "i"),
        }
    )
    if samples == 3:
        dataset.PlanarConfiguration = 0
        del dataset[0x00281100:0x00281300]  # a palette's tables
    if frames > 1 or "NumberOfFrames" in dataset:
        dataset.NumberOfFrames = frames
    if storage.blank is not None and samples == 1:
        dataset.add_new(
            "PixelPaddingValue", "SS" if dataset.PixelRepresentation else "US", int(storage.blank)
        )
    _record_rescale(dataset, storage)
    for name in _STALE:
        dataset.pop(name, None)
    data = stored.astype(stored.dtype.newbyteorder("<")).tobytes()
    dataset.add_new("PixelData", "OB" if bits == 8 else "OW", data + bytes(len(data) % 2))


def _allowed(stored: np.ndarray, dataset: Any) -> np.ndarray:
    """Valid pixels must fit the bits stored, and stay out of the padding range."""
    signed, count = stored.dtype.kind == "i", 2**dataset.BitsStored
    low, high = (-count // 2, count // 2 - 1) if signed else (0, count - 1)
    stored = np.clip(stored, low, high)
    if padding := _padding(dataset, stored.dtype):
        first, last = min(padding), max(padding)
        outside = last + 1 if first - low < high - last else first - 1
        stored[(first <= stored) & (stored <= last)] = outside
    return stored


def _record_rescale(dataset: Any, storage: Storage) -> None:
    pair = (storage.slope, storage.intercept)
    if pair != _rescale(dataset):
        for part in holders(dataset, "RescaleSlope") or [dataset]:
            part.RescaleSlope, part.RescaleIntercept = (f"{value:.10g}" for value in pair)
