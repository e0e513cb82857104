import rasterio
from rasterio.crs import CRS
from rasterio.errors import CRSError

from pixelfit.formats.epsg import is_geographic


def test_agrees_with_proj():
    compared = 0
    with rasterio.Env():
        for code in [*range(2000, 10000, 17), 4087, 4258, 4326, 4647, 6318, 7844, 32632]:
            try:
                crs = CRS.from_epsg(code)
            except CRSError:
                continue
            if not crs.to_wkt().startswith("COMP"):
                assert is_geographic(f"EPSG:{code}") == crs.is_geographic, code
                compared += 1
    assert compared > 300
