import numpy as np
import pytest
from astropy.io import fits
from astropy.nddata import CCDData, InverseVariance, StdDevUncertainty, VarianceUncertainty
from astropy.wcs import WCS

import pixelfit as pf

SKY = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRPIX1": 4, "CDELT1": -0.01, "CDELT2": 0.01}
QUICK = {"effort": "fast", "workers": 1}
SIGMA = np.tile(np.repeat(np.float32([1, 20]), 24), (48, 1))
SEEN = (100 + SIGMA * np.random.default_rng(0).normal(size=SIGMA.shape)).astype("f4")


def create(path, **planes):
    parts = [
        fits.ImageHDU(v, fits.Header(SKY), name) for name, v in ({"SCI": SEEN} | planes).items()
    ]
    fits.HDUList([fits.PrimaryHDU(), *parts]).writeto(path)
    return path


@pytest.mark.parametrize("kind", [StdDevUncertainty, VarianceUncertainty, InverseVariance])
def test_the_error_plane_is_the_noise_map_and_is_updated(tmp_path, kind):
    uncertainty = StdDevUncertainty(SIGMA, unit="adu").represent_as(kind)
    CCDData(SEEN, unit="adu", uncertainty=uncertainty).write(tmp_path / "a.fits")
    pf.write(tmp_path / "b.fits", pf.denoise(pf.read(tmp_path / "a.fits"), **QUICK))
    after = CCDData.read(tmp_path / "b.fits")
    expected, std = pf.denoise(SEEN, noise=SIGMA, return_std=True, **QUICK)
    assert np.allclose(after.data, expected, atol=0.05) and type(after.uncertainty) is kind
    assert np.allclose(after.uncertainty.represent_as(StdDevUncertainty).array, std, rtol=0.05)


def test_all_planes_follow_an_enlargement(tmp_path, enlarged):
    flags = np.zeros(SEEN.shape, np.uint32)
    flags[3, 4], flags[9, 9] = 1, 2**31
    path = create(tmp_path / "a.fits", ERR=SIGMA, DQ=flags, VAR_RNOISE=SIGMA**2 / 4)
    with fits.open(enlarged(path)) as after:
        after.verify("exception")
        assert {part.shape for part in after[1:]} == {(96, 96)}
        assert all(WCS(part.header).wcs.crpix[0] == 7.5 for part in after[1:])
        assert np.array_equal(after["DQ"].data, flags.repeat(2, 0).repeat(2, 1))
        assert np.array_equal(np.isnan(after["SCI"].data), after["DQ"].data == 1)
        assert np.allclose(after["VAR_RNOISE"].data, after["ERR"].data ** 2 / 4, equal_nan=True)
        assert np.nanmin(after["ERR"].data[:, 48:]) >= 20  # nothing was denoised


@pytest.mark.parametrize(("name", "good", "bad"), [("MASK", 0, 1), ("DQ", 4, 5), ("WHT", 3, 0)])
def test_fill_closes_flagged_gaps_and_keeps_known_errors(tmp_path, name, good, bad):
    gaps = np.eye(48, dtype=bool)
    path = create(
        tmp_path / "a.fits", VAR=SIGMA**2, **{name: np.where(gaps, bad, good).astype("u1")}
    )
    pf.write(tmp_path / "b.fits", pf.fill(pf.read(path), **QUICK))
    with fits.open(tmp_path / "b.fits") as after:
        assert np.array_equal(after["SCI"].data != SEEN, gaps) and np.all(after[name].data == good)
        assert np.array_equal(after["VAR"].data[~gaps], SIGMA[~gaps] ** 2)
        assert np.all(after["VAR"].data[gaps] > 0)


def test_a_file_of_errors_has_no_planes_and_an_empty_plane_is_no_noise_map(tmp_path):
    image = pf.read(create(tmp_path / "a.fits", ERR=0 * SIGMA))
    pf.write(tmp_path / "std.fits", image.error_map(SIGMA))
    with fits.open(tmp_path / "std.fits") as after:
        assert image.std is None and [part.name for part in after] == ["PRIMARY", "SCI"]


@pytest.mark.parametrize(
    ("unit", "options", "growth"),
    [
        ("Jy/pixel", {}, 1),
        ("mJy pix-1", {}, 1),
        ("nanomaggy", {}, 1),
        ("Jy/pixel", {"keep_flux": False}, 4),
        ("Jy/beam", {}, 4),
        ("MJy/sr", {}, 4),
    ],
)
def test_units_per_pixel_keep_their_flux(tmp_path, enlarged, unit, options, growth):
    fits.writeto(tmp_path / "a.fits", SEEN, fits.Header({"BUNIT": unit}))
    total = fits.getdata(enlarged(tmp_path / "a.fits", **options)).sum()
    assert total == pytest.approx(growth * SEEN.sum(), rel=1e-3)


def test_the_errors_of_a_mosaic_gain_its_colours(tmp_path):
    path = create(tmp_path / "a.fits", ERR=SIGMA)
    fits.setval(path, "BAYERPAT", value="RGGB", extname="SCI")
    pf.write(tmp_path / "b.fits", pf.demosaic(pf.read(path), **QUICK))
    errors = fits.getdata(tmp_path / "b.fits", "ERR")
    assert errors.shape == (3, 48, 48) and errors[..., :20].mean() < errors[..., 28:].mean()
