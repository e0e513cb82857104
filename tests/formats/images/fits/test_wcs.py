import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS, DistortionLookupTable

pytestmark = pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")

SKY = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 80, "CRVAL2": 20}
SKY |= {"CRPIX1": 4.2, "CRPIX2": 7}
CDELT = {"CDELT1": -0.01, "CDELT2": 0.02}
CD = {"CD1_1": -0.009, "CD1_2": 0.005, "CD2_1": 0.004, "CD2_2": 0.008}
SIP = {"CTYPE1": "RA---TAN-SIP", "CTYPE2": "DEC--TAN-SIP", "A_ORDER": 3, "B_ORDER": 3}
SIP |= {"A_2_0": 0.01, "A_1_2": 0.002, "B_0_2": -0.01, "B_1_1": 0.02}
TPV = {"CTYPE1": "RA---TPV", "CTYPE2": "DEC--TPV", "PV1_1": 1, "PV2_1": 1, "PV1_4": 0.5}
SYSTEMS = {
    "CDELT": CDELT,
    "CROTA": CDELT | {"CROTA2": 30},
    "PC": CDELT | {"PC1_1": 0.87, "PC1_2": -0.5, "PC2_1": 0.5, "PC2_2": 0.87},
    "PC alone": {key.replace("CD", "PC"): value for key, value in CD.items()},
    "CD": CD,
    "SIP": CD | SIP,
    "TPV": CD | TPV,
}
SYSTEMS["TPV with PC"] = SYSTEMS["PC alone"] | TPV | {"CDELT1": 1, "CDELT2": 1}
SYSTEMS["TPV with a diagonal"] = {"PC1_1": -0.01, "PC2_2": 0.02} | TPV
SYSTEMS["SCAMP"] = SYSTEMS["PC alone"] | {"PV1_1": 1, "PV2_1": 1, "PV1_7": 0.5, "PV2_7": 0.5}
SYSTEMS["SIP with PC"] = SYSTEMS["PC"] | SIP
SHARES = np.array([(0, 0), (1, 1), (0, 1), (0.3, 0.6)])


def sky(path, key=" "):
    """Where points that are fixed relative to the image's edges lie."""
    with fits.open(path) as hdus:
        points = SHARES * hdus[0].shape[::-1] - 0.5
        return WCS(hdus[0].header, hdus, key).all_pix2world(points, 0)


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("scale", [2, (3, 1), 1.5])
def test_the_sky_stays_in_place(tmp_path, speckle, enlarged, system, scale):
    fits.writeto(tmp_path / "a.fits", speckle((11, 13), "f4"), fits.Header(SKY | SYSTEMS[system]))
    output = enlarged(tmp_path / "a.fits", scale)
    assert np.allclose(sky(output), sky(tmp_path / "a.fits"), rtol=0, atol=1e-9)
    assert fits.getheader(output)["CRVAL1"] == 80


def test_a_second_system_follows_too(tmp_path, speckle, enlarged):
    second = {f"{key}B": value for key, value in (SKY | CD).items()}
    fits.writeto(tmp_path / "a.fits", speckle((11, 13)), fits.Header(SKY | CDELT | second))
    assert np.allclose(
        sky(enlarged(tmp_path / "a.fits"), "B"), sky(tmp_path / "a.fits", "B"), rtol=0
    )


def test_distortion_tables_follow(tmp_path, speckle, enlarged):
    system, tables = WCS(fits.Header(SKY | CD)), speckle((4, 6, 6), "f4")
    system.cpdis1, system.cpdis2, system.det2im1, system.det2im2 = (
        DistortionLookupTable(table, (1, 1), (-1, 0), (3, 4)) for table in tables
    )
    hdus = system.to_fits()
    hdus[0].data = speckle((11, 13), "f4")
    hdus.writeto(tmp_path / "a.fits")
    assert np.allclose(
        sky(enlarged(tmp_path / "a.fits", (2, 3))), sky(tmp_path / "a.fits"), rtol=0, atol=1e-7
    )


def test_stated_sizes_and_areas_follow(tmp_path, speckle, enlarged):
    shares = {"PIXAR_SR": 1 / 6, "PPBEAM": 6, "SCALE": 1 / 3, "PXSCAL2": 1 / 2, "YPIXSZ": 1 / 2}
    shares |= {"SAMPLING": 1 / 3, "PLTSCALE": 1, "BMAJ": 1, "FLXSCALE": 1}
    header = fits.Header(dict.fromkeys(shares, 1.0) | {"PIXSIZE": "unknown"})
    header.comments["SAMPLING"] = "[arcsec/pixel]"
    primary = fits.PrimaryHDU(header=fits.Header({"PIXSCALE": 0.3}))
    fits.HDUList([primary, fits.ImageHDU(speckle((8, 9)), header)]).writeto(tmp_path / "a.fits")
    with fits.open(enlarged(tmp_path / "a.fits", (2, 3))) as after:
        after.verify("exception")
        assert {key: after[1].header[key] for key in shares} == pytest.approx(shares)
        assert after[0].header["PIXSCALE"] == pytest.approx(0.1)
