from dataclasses import replace

import pytest
from astropy.io import fits

import pixelfit as pf


@pytest.mark.parametrize(
    ("cards", "rows", "expected"),
    [
        ({}, 4, "RGGB"),
        ({"XBAYROFF": 1}, 4, "GRBG"),
        ({"YBAYROFF": 1, "XBAYROFF": 1}, 4, "BGGR"),
        ({"ROWORDER": "TOP-DOWN"}, 4, "RGGB"),
        ({"ROWORDER": "BOTTOM-UP"}, 4, "GBRG"),
        ({"ROWORDER": "BOTTOM-UP"}, 5, "RGGB"),
    ],
)
def test_the_pattern_is_that_of_the_array(tmp_path, speckle, cards, rows, expected):
    fits.writeto(tmp_path / "a.fits", speckle((rows, 6)), fits.Header({"BAYERPAT": "RGGB"} | cards))
    image = pf.read(tmp_path / "a.fits")
    assert image.mosaic == expected
    for name, pattern in (("b.fits", "GRBG"), ("c.fits", None)):
        pf.write(tmp_path / name, replace(image, mosaic=pattern))
        assert pf.read(tmp_path / name).mosaic == pattern
    assert "BAYERPAT" not in fits.getheader(tmp_path / "c.fits")
