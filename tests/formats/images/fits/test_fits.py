import numpy as np
import pytest
from astropy.io import fits

import pixelfit as pf


@pytest.mark.parametrize("name", ["a.fits", "a.fits.gz"])
@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_an_image_in_an_extension_keeps_its_company(tmp_path, speckle, enlarged, name, kind):
    table = fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=[1, 2])], name="STARS")
    image = kind(speckle((8, 9), np.uint16), fits.Header({"BUNIT": "adu"}), name="SCI")
    primary = fits.PrimaryHDU(header=fits.Header({"OBJECT": "M31"}))
    fits.HDUList([primary, image, table]).writeto(tmp_path / name, checksum=True)
    assert np.array_equal(pf.read(tmp_path / name).pixels, speckle((8, 9), np.uint16))
    with fits.open(enlarged(tmp_path / name), checksum=True) as after:
        after.verify("exception")
        assert after[0].header["OBJECT"] == "M31" and after["STARS"].data["flux"].tolist() == [1, 2]
        assert after["SCI"].data.shape == (16, 18) and after["SCI"].data.dtype == np.uint16
        assert after["SCI"].header["BUNIT"] == "adu"
        assert "upscale" in str(after["SCI"].header["HISTORY"])


@pytest.fixture
def scaled(tmp_path):
    stored = np.arange(72, dtype=np.int16).reshape(8, 9)
    stored[2, 3] = -999
    hdu = fits.PrimaryHDU(stored)
    hdu.header.update(BSCALE=0.25, BZERO=1000, BLANK=-999)
    hdu.writeto(tmp_path / "a.fits")
    return tmp_path / "a.fits"


def test_scaled_integers_and_blanks_survive(scaled, copied, enlarged):
    values = fits.getdata(scaled)
    assert np.array_equal(pf.read(scaled).pixels.filled(np.nan), values, equal_nan=True)
    assert copied(scaled).read_bytes()[2880:] == scaled.read_bytes()[2880:]
    output = enlarged(scaled)
    assert fits.getheader(output)["BITPIX"] == 16 and np.isnan(fits.getdata(output)).sum() == 4


def test_flux_is_kept_in_scaled_integers(scaled, enlarged):
    total = np.nansum(fits.getdata(enlarged(scaled, 3, keep_flux=True)))
    assert total == pytest.approx(np.nansum(fits.getdata(scaled)), rel=1e-4)


def test_a_star_keeps_its_flux_and_the_sky_may_be_negative(tmp_path, enlarged):
    star = np.exp(-((np.indices((21, 21)) - 10) ** 2).sum(axis=0) / 6)
    fits.writeto(tmp_path / "a.fits", star * 100 / star.sum() - 0.01)
    after = fits.getdata(enlarged(tmp_path / "a.fits", keep_flux=True))
    assert after.sum() == pytest.approx(100 - 4.41, rel=1e-3) and after.min() < 0


def test_frequencies_and_polarisations_are_not_enlarged(tmp_path, speckle, enlarged):
    header = fits.Header({"CTYPE3": "FREQ", "CDELT3": 1e6, "CTYPE4": "STOKES"})
    fits.writeto(tmp_path / "a.fits", speckle((1, 3, 8, 9), "f4"), header)
    data, after = fits.getdata(enlarged(tmp_path / "a.fits"), header=True)
    assert data.shape == (1, 3, 16, 18) and after["CDELT3"] == 1e6


@pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
def test_a_card_that_breaks_the_rules_does_not_stop_the_work(tmp_path, speckle, enlarged):
    fits.writeto(tmp_path / "a.fits", speckle((8, 9)), fits.Header({"FOCUS": 1234567}))
    data = (tmp_path / "a.fits").read_bytes().replace(b"1234567", b"12 \xb5m x")
    (tmp_path / "a.fits").write_bytes(data)
    assert fits.getdata(enlarged(tmp_path / "a.fits")).shape == (16, 18)


@pytest.mark.filterwarnings("ignore:.*truncated")
def test_an_absurd_size_is_refused(tmp_path):
    cards = {"SIMPLE": True, "BITPIX": 16, "NAXIS": 2, "NAXIS1": 10**6, "NAXIS2": 10**6}
    fits.Header(cards).tofile(tmp_path / "a.fits")
    with pytest.raises(ValueError, match="claims"):
        pf.read(tmp_path / "a.fits")
