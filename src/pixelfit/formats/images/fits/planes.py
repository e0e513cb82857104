"""The extensions that describe a FITS image pixel by pixel: its errors, flags and weights."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...raster import Move

# The power of the standard error that a plane holds, by its name or by what astropy or ESO call it.
_POWERS = {
    1: "ERR ERRS ERROR ERRORS SIGMA SIG RMS STD STDDEV UNC UNCERT UNCERTAINTY NOISE RMSE "
    "STDDEVUNCERTAINTY",
    2: "VAR VARIANCE STAT MSE VARIANCEUNCERTAINTY",
    -1: "INVRMSE",
    -2: "IVAR INVVAR INVMSE INVERSEVARIANCE",
}
_WEIGHTS = ("WHT", "WEIGHT", "WEIGHTS")
_FLAGS = ("DQ", "MASK", "BPM", "FLAG", "FLAGS", "QUAL", "QUALITY")
_OTHERS = ("CON", "CTX", "AREA", "EXP", "EXPOSURE", "SAMP", "TIME", "COVERAGE", "BKG", "BACKGROUND")
_SHARE_OF_VARIANCE = "VAR_"  # as in JWST's VAR_POISSON


@dataclass(frozen=True, eq=False)
class Plane:
    header: Any
    values: np.ndarray  # with Y and X last

    @property
    def name(self) -> str:
        return _words(self.header)[1]

    @property
    def power(self) -> int | None:
        return _power(self.header)

    @property
    def is_share(self) -> bool:
        return str(self.header.get("EXTNAME")).upper().startswith(_SHARE_OF_VARIANCE)

    def std(self) -> np.ndarray:
        """NaN where the plane gives no usable error."""
        values = np.ma.filled(self.values.astype(np.result_type(self.values, np.float32)), np.nan)
        usable = np.isfinite(values) & (values > 0)
        return np.where(usable, values, np.nan) ** (1 / (self.power or 1))

    def gaps(self) -> np.ndarray:
        """Where the plane says that the image holds no measurement."""
        values = np.ma.getdata(self.values)
        if self.name in _WEIGHTS or (self.power or 0) < 0:
            marked = values == 0
        elif self.power:
            marked = np.isposinf(values)
        else:
            marked = self._flagged()
        return marked & ~marked.all()  # pipelines leave unused planes constant

    def _flagged(self) -> np.ndarray:
        """Observatories agree that bit 0 of DQ is a bad pixel. Other bits, and masks, differ."""
        values = np.ma.getdata(self.values)
        if self.name == "DQ" and values.dtype.kind != "f":
            return values & 1 == 1
        # astropy's mask is 1 for a bad pixel. One that is mostly 1 marks the good ones.
        is_astropys = self.name in ("MASK", "BPM") and values.max() == 1 and values.mean() < 0.5
        return (values == 1) & is_astropys

    def moved(self, header: Any, moves: list[Move]) -> "Plane":
        """Each new pixel takes the entry of the old one that it lies in."""
        values = self.values
        for axis, move in enumerate(moves[: values.ndim], 1):
            if move != Move():
                values = values.take(move.nearest(values.shape[-axis]), -axis)
        return Plane(header, values)

    def describing(self, gaps: np.ndarray, std: np.ndarray | None, total: Any) -> "Plane":
        """The plane of a result with these gaps and errors. `total` is the input's variance."""
        values = self.values
        if values.shape != gaps.shape and not (self.power and std is not None):
            return self
        if std is not None and self.power:
            with np.errstate(divide="ignore"):
                values = np.where(gaps, 0 if self.power < 0 else np.nan, std ** float(self.power))
        elif std is not None and self.is_share:
            values = values * (np.square(std) / total)
        elif (filled := self.gaps() & ~gaps).any() and not self.power:
            # What was filled is no longer a gap.
            typical = np.median(values[~self.gaps()]) if self.name in _WEIGHTS else values - 1
            values = np.where(filled, typical, values)
        floats = values.dtype.kind == "f" and self.values.dtype.kind != "f" and self.power
        return replace(self, values=values.astype(np.float32 if floats else self.values.dtype))


def is_plane(header: Any) -> bool:
    name = _words(header)[1]
    is_share = str(header.get("EXTNAME")).upper().startswith(_SHARE_OF_VARIANCE)
    return is_share or bool(_power(header)) or name in (*_WEIGHTS, *_FLAGS, *_OTHERS)


def belongs(header: Any, image: Any) -> bool:
    """Whether a plane is that of this image: of its size, version and family of names."""
    family = "" if _words(header)[0] == "VAR" else _words(header)[0]
    return (
        is_plane(header)
        and all(header[key] == image[key] for key in ("NAXIS1", "NAXIS2"))
        and max(header.get("EXTVER", 1), 1) == max(image.get("EXTVER", 1), 1)
        and str(image.get("EXTNAME", family)).upper().startswith(family)
    )


def _words(header: Any) -> tuple[str, str]:
    """A name such as CHIP1.ERR, as its family and its last word."""
    found = re.fullmatch(r"(?:(.*)[._ -])?(.*)", str(header.get("EXTNAME", "")).upper())
    assert found
    return found[1] or "", found[2]


def _power(header: Any) -> int | None:
    said = [str(header.get(key)).upper() for key in ("UTYPE", "HDUCLAS3")] + [_words(header)[1]]
    return next((p for word in said for p, names in _POWERS.items() if word in names.split()), None)
