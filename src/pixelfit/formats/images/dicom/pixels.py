"""Between a DICOM data set's samples and its values: the rescale to real units, and padding."""

from typing import Any

import numpy as np

from ....runtime.nodata import gaps_of
from ...raster import Raster, Storage
from ...values import native, packed, storage_for, unpacked
from .attributes import frame_holders, holders, put
from .drawings import packed_bits
from .geometry import frame_grid

_STALE = (
    *("SmallestImagePixelValue", "LargestImagePixelValue", "IconImageSequence"),
    *("SmallestPixelValueInSeries", "LargestPixelValueInSeries"),
    *("DigitalSignaturesSequence", "MACParametersSequence"),
)
_FLOATS = {32: ("FloatPixelData", "OF"), 64: ("DoubleFloatPixelData", "OD")}


def decode(dataset: Any, stored: np.ndarray, frame_axis: str) -> Raster:
    axes = frame_axis + "YXC"
    if stored.shape[-1] == 3:
        return Raster(stored, axes, "rgb")
    if padding := _padding(dataset, stored.dtype):
        stored = np.where((min(padding) <= stored) & (stored <= max(padding)), padding[0], stored)
    storages = _storages(dataset, stored.dtype)
    if len(set(storages)) > 1:
        return joined([unpacked(*pair) for pair in zip(stored, storages, strict=True)], axes)
    storage = storages[0]
    if (storage.slope, storage.intercept) == (1, 0):
        return Raster(unpacked(stored, storage), axes, nodata=storage.blank, storage=storage)
    return Raster(_whole(unpacked(stored, storage), storage), axes, storage=storage)


def joined(frames: list[np.ndarray], axes: str) -> Raster:
    """Frames that were each packed in their own way. Their headers remember how."""
    values = stacked(frames)
    values = values.astype(np.result_type(values.dtype, np.float32), copy=False)
    return Raster(values, axes, metadata={"own_rescales": True})


def stacked(frames: list[np.ndarray]) -> np.ndarray:
    return np.ma.stack(frames) if any(map(np.ma.isMaskedArray, frames)) else np.stack(frames)


def has_own_rescales(raster: Raster) -> bool:
    return bool(raster.metadata.get("own_rescales")) and not raster.metadata.get("derived")


def _rescaled_parts(dataset: Any) -> list[Any]:
    """What holds the rescale: an item for each frame, or one for all."""
    return frame_holders(dataset, "RescaleSlope") or holders(dataset, "RescaleSlope") or [dataset]


def _storages(dataset: Any, dtype: np.dtype) -> list[Storage]:
    blank = next(iter(_padding(dataset, dtype)), None)
    if dose := dataset.get("DoseGridScaling"):
        return [Storage(dtype, float(dose), 0.0, blank)]
    pairs = ((p.get("RescaleSlope"), p.get("RescaleIntercept")) for p in _rescaled_parts(dataset))
    return [Storage(dtype, float(slope or 1), float(zero or 0), blank) for slope, zero in pairs]


def _padding(dataset: Any, dtype: np.dtype) -> list[float]:
    """The padding value, and the other end of its range if it has one."""
    kind = {"float32": "Float", "float64": "DoubleFloat"}.get(dtype.name, "")
    given = [dataset.get(f"{kind}PixelPadding{name}") for name in ("Value", "RangeLimit")]
    # Writers often give a signed value as its unsigned bits.
    return [np.array(v).astype(dtype).item() for v in given if isinstance(v, int | float)]


def _whole(values: np.ndarray, storage: Storage) -> np.ndarray:
    """Hounsfield units and their like stay 16-bit integers."""
    plain = np.ma.filled(values, 0)
    whole = storage.dtype.kind != "f" and storage.slope == 1 and storage.intercept.is_integer()
    if whole and np.abs(plain).max() < 2**15:
        plain = plain.astype(np.int16)
        return np.ma.MaskedArray(plain, values.mask) if np.ma.isMaskedArray(values) else plain
    return values


def encode(dataset: Any, raster: Raster) -> bytes:
    """Give the data set the raster's pixels, and everything that describes them."""
    values = native(raster.arranged("TZYXC")).reshape(-1, *(raster.sizes[a] for a in "YXC"))
    if (grid := frame_grid(dataset)) is not None and grid.size == len(values):
        values = values[np.argsort(grid, axis=None)]
    storages = _storages_for(dataset, raster, values)
    parts = zip(np.split(values, len(storages)), storages, strict=True)
    stored = np.concatenate([packed(part, storage) for part, storage in parts])
    bits, (frames, rows, columns, samples) = 8 * stored.dtype.itemsize, values.shape
    as_read = raster.format == "DICOM" and (raster.storage or raster.colour)
    if stored.dtype.kind == "f":
        name, kind = _FLOATS[bits]
    elif (as_read or has_own_rescales(raster)) and dataset.BitsAllocated in (1, bits):
        stored = np.where(gaps_of(values), stored, _allowed(stored, dataset))
        name, kind, bits = "PixelData", "OB" if bits == 8 else "OW", dataset.BitsAllocated
    else:
        name, kind, dataset.BitsStored = "PixelData", "OB" if bits == 8 else "OW", bits
    dataset.update(
        {"Rows": rows, "Columns": columns, "SamplesPerPixel": samples, "BitsAllocated": bits}
    )
    if stored.dtype.kind != "f":
        _describe_integers(dataset, raster, storages[0])
    if frames > 1 or "NumberOfFrames" in dataset:
        dataset.NumberOfFrames = frames
    _record_rescales(dataset, storages)
    for stale in _STALE:
        dataset.pop(stale, None)
    little = stored.astype(stored.dtype.newbyteorder("<"), copy=False)
    data = packed_bits(stored) if bits == 1 else little.tobytes() + bytes(stored.nbytes % 2)
    dataset.add_new(name, kind, data)
    return data


def _describe_integers(dataset: Any, raster: Raster, storage: Storage) -> None:
    dataset.HighBit = dataset.BitsStored - 1
    dataset.PixelRepresentation = int(storage.dtype.kind == "i")
    if raster.sizes["C"] == 3:
        dataset.PhotometricInterpretation, dataset.PlanarConfiguration = "RGB", 0
        return
    if not (raster.storage and dataset.get("PhotometricInterpretation") == "PALETTE COLOR"):
        inverted = raster.metadata.get("inverted")
        dataset.PhotometricInterpretation = "MONOCHROME1" if inverted else "MONOCHROME2"
    if storage.blank is not None:
        kind = "SS" if dataset.PixelRepresentation else "US"
        dataset.add_new("PixelPaddingValue", kind, int(storage.blank))


def _storages_for(dataset: Any, raster: Raster, values: np.ndarray) -> list[Storage]:
    """The packing of all frames, or of each."""
    if has_own_rescales(raster):
        size = dataset.BitsAllocated // 8
        kind = "ui"[dataset.PixelRepresentation] if "PixelRepresentation" in dataset else "f"
        storages = _storages(dataset, np.dtype(f"{kind}{size}"))
        parts = zip(storages, np.split(values, len(storages)), strict=True)
        return [_widened(storage, part, dataset) for storage, part in parts]
    storage = storage_for(raster, values)
    if raster.format != "DICOM" and storage.dtype != values.dtype:
        storage = storage_for(Raster(values), values)
    return [storage]


def _widened(storage: Storage, values: np.ndarray, dataset: Any) -> Storage:
    """Scanners fit a frame's rescale tightly to its values, so a result may need a wider one."""
    valid = np.ma.getdata(values)[~gaps_of(values)]
    if storage.dtype.kind == "f" or not valid.size:
        return storage
    low, high = _limits(storage.dtype, dataset)
    ends = (np.array([valid.min(), valid.max()], float) - storage.intercept) / storage.slope
    least, most = np.rint(np.sort(ends))
    # Unsigned samples reach lower only by their intercept. One of 0 stays: PET allows no other.
    shift = min(least, 0) if storage.intercept and not low else 0
    gain = max(1, (most - shift) / high, least / low if low else 1)
    intercept = storage.intercept + storage.slope * shift
    return storage._replace(slope=storage.slope * gain, intercept=intercept)


def _limits(dtype: np.dtype, dataset: Any) -> tuple[int, int]:
    count = 2**dataset.BitsStored
    return (-count // 2, count // 2 - 1) if dtype.kind == "i" else (0, count - 1)


def _allowed(stored: np.ndarray, dataset: Any) -> np.ndarray:
    """Valid pixels must fit the bits stored, and stay out of the padding range."""
    low, high = _limits(stored.dtype, dataset)
    stored = np.clip(stored, low, high)
    if padding := _padding(dataset, stored.dtype):
        first, last = min(padding), max(padding)
        outside = last + 1 if first - low < high - last else first - 1
        stored[(first <= stored) & (stored <= last)] = outside
    return stored


def _record_rescales(dataset: Any, storages: list[Storage]) -> None:
    parts, old = _rescaled_parts(dataset), _storages(dataset, storages[0].dtype)
    for part, before, storage in zip(parts, old, storages * len(parts), strict=False):
        if (storage.slope, storage.intercept) == (before.slope, before.intercept):
            continue
        if dataset.get("DoseGridScaling"):
            put(dataset, "DoseGridScaling", storage.slope)
        else:
            put(part, "RescaleSlope", storage.slope)
            put(part, "RescaleIntercept", storage.intercept)
