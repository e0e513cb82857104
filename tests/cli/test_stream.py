import json
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import rasterio
import tifffile
import xarray as xr
import zarr

import pixelfit as pf
from pixelfit.cli.app import main
from pixelfit.formats.stream import blocks, npy, pieces, tiff
from pixelfit.pipelines import single
from pixelfit.pipelines.task import FileTask, Route
from pixelfit.runtime import progress as meter
from pixelfit.tasks.request import Request


class Bicubic:
    def reach(self, outline):
        return (2, 3, 3)

    def fit(self, samples, effort):
        return lambda observation: observation.sampling.interpolate(observation.values)

    def __repr__(self):
        return "Bicubic()"


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 128**2)
    for module in (npy, tiff):
        monkeypatch.setattr(module, "RUN_BYTES", 20_000)


def texture(*shape, dtype=np.uint16):
    return np.random.default_rng(0).normal(120, 25, shape).clip(1, 255).astype(dtype)


def run(task, source, output, mask=None, std=None, overwrite=False, resume=False, **settings):
    settings = {"method": Bicubic(), "noise": 0, "workers": 2} | settings
    axes = settings.pop("axes", None)
    request = Request(task, missing=mask and Path(mask), **settings)
    route = Route(Path(source), Path(output), std and Path(std))
    with mock.patch.object(single, "_needs_chunks", return_value=True):
        single.restore_file(FileTask(request, axes, overwrite, resume=resume), route)


def listing():
    return sorted(path.name for path in Path().iterdir())


def in_memory(source, scale):
    return pf.upscale(pf.read(source), scale, method=Bicubic(), noise=0)


TIFFS = {
    "plain": ((300, 270), {}),
    "big-endian": ((300, 270), {"byteorder": ">"}),
    "tiled BigTIFF": ((300, 270), {"tile": (64, 48), "bigtiff": True}),
    "LZW strips": ((150, 700), {"compression": "lzw", "rowsperstrip": 7}),
    "one deflated strip": ((300, 270), {"compression": "zlib", "rowsperstrip": 300}),
    "RGB": ((200, 270, 3), {"compression": "zlib", "tile": (64, 64)}),
    "planar RGB": ((3, 200, 170), {"photometric": "rgb", "planarconfig": 2, "compression": "zlib"}),
    "RGBA": ((150, 140, 4), {"photometric": "rgb", "extrasamples": [2]}),
    "turned": ((200, 150), {"extratags": [(274, 3, 1, 6, True)]}),
    "ImageJ": ((3, 2, 90, 80), {"imagej": True, "metadata": {"axes": "ZCYX", "spacing": 2.5}}),
    "OME": ((2, 5, 70, 80), {"ome": True, "compression": "zlib", "metadata": {"axes": "TZYX"}}),
}


@pytest.mark.parametrize("kind", TIFFS)
def test_a_streamed_tiff_is_what_memory_gives(kind):
    shape, options = TIFFS[kind]
    tifffile.imwrite("in.tif", texture(*shape), **options)
    run("upscale", "in.tif", "out.tif", scale=1.5)
    pf.write("expected.tif", in_memory("in.tif", 1.5))
    got, expected = pf.read("out.tif"), pf.read("expected.tif")
    for name in ("axes", "dtype", "spacing", "colour", "alpha"):
        assert getattr(got, name) == getattr(expected, name)
    np.testing.assert_allclose(got.pixels, expected.pixels, atol=1)
    assert listing() == ["expected.tif", "in.tif", "out.tif"]


def write_map(path, nodata=-9999, **options):
    heights = texture(300, 260, dtype=np.float32)
    heights[:128, :128] = heights[200:210, 200:210] = nodata
    placing = {"crs": "EPSG:32632", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 4e6)}
    tiling = {"tiled": True, "blockxsize": 64, "blockysize": 64, "compress": "deflate"}
    with rasterio.open(
        path,
        "w",
        "GTiff",
        260,
        300,
        1,
        dtype="float32",
        nodata=nodata,
        **placing | tiling | options,
    ) as file:
        file.write(heights, 1)
    return heights == nodata


@pytest.mark.parametrize("through", ["middle.tif", "middle.zarr"])
def test_a_sparse_map_keeps_its_place_and_its_gaps(through):
    gaps = write_map("in.tif", sparse_ok=True)
    run("upscale", "in.tif", through, scale=2)
    run("denoise", through, "out.tif")
    with rasterio.open("in.tif") as before, rasterio.open("out.tif") as after:
        assert (after.crs, after.bounds, after.nodata) == (before.crs, before.bounds, -9999)
        np.testing.assert_array_equal(
            after.read(1, masked=True).mask, gaps.repeat(2, 0).repeat(2, 1)
        )


def test_gaps_in_a_mask_page_stay_gaps():
    valid = np.ones((200, 300), bool)
    valid[50:150, 100:] = False
    placing = {"crs": "EPSG:32632", "transform": rasterio.Affine(1, 0, 5e5, 0, -1, 4e6)}
    with rasterio.open(
        "in.tif", "w", "GTiff", 300, 200, 3, dtype="uint8", compress="jpeg", tiled=True, **placing
    ) as file:
        file.write(texture(3, 200, 300, dtype=np.uint8))
        file.write_mask(valid)
    run("denoise", "in.tif", "out.tif")
    with rasterio.open("in.tif") as before, rasterio.open("out.tif") as after:
        np.testing.assert_array_equal(after.read_masks(1) > 0, valid)
        np.testing.assert_allclose(after.read()[:, valid], before.read()[:, valid], atol=2)


def test_fill_takes_a_mask_leaves_the_collar_and_gives_errors():
    write_map("in.tif")
    mask = np.zeros((300, 260), np.uint8)
    mask[150:290, 20:150] = 255
    tifffile.imwrite("mask.tif", mask)
    run("fill", "in.tif", "out.tif", mask="mask.tif", std="std.npy", holes_only=True, noise="auto")
    got, std = pf.read("out.tif").pixels, np.load("std.npy")
    expected = pf.fill(pf.read("in.tif"), mask, holes_only=True, method=Bicubic()).pixels
    assert got.mask.sum() == 128**2
    np.testing.assert_array_equal(got.mask, np.isnan(std))
    assert np.abs(got - expected)[mask > 0].mean() < 0.5
    assert std[220, 80] > 0 == std[140, 200]


@pytest.mark.parametrize("order", "CF")
def test_npy(order):
    np.save("in.npy", np.asarray(texture(20, 90, 70, dtype=">f4"), order=order))
    run("upscale", "in.npy", "out.npy", scale=(2, 1, 1.5))
    np.testing.assert_allclose(np.load("out.npy"), in_memory("in.npy", (2, 1, 1.5)), atol=1e-3)


def test_formats_that_cannot_stream_convert_through_memory():
    pf.write("in.png", texture(200, 150, 3, dtype=np.uint8))
    run("denoise", "in.png", "middle.zarr")
    run("denoise", "middle.zarr", "out.png")
    np.testing.assert_array_equal(pf.read("out.png"), pf.read("in.png"))


@pytest.mark.parametrize("version", [2, 3])
def test_an_array_from_xarray_keeps_names_attributes_and_gaps(version):
    values = texture(1, 2, 150, 140, dtype=np.float32)
    values[..., 10, 10] = np.nan
    array = xr.DataArray(values, dims=("time", "band", "lat", "lon"), attrs={"units": "K"})
    encoding = {"heat": {"_FillValue": -1.0}}
    array.rename("heat").to_zarr(
        "in.zarr", zarr_format=version, encoding=encoding, consolidated=False
    )
    zarr.create_group("out.zarr", zarr_format=version)
    run("upscale", "in.zarr/heat", "out.zarr/heat.zarr", scale=2)
    after = xr.open_zarr("out.zarr", consolidated=False)["heat.zarr"]
    assert (after.dims, after.shape, after.attrs) == (array.dims, (1, 2, 300, 280), array.attrs)
    assert after.isnull().sum() == 8 and after.min() > -1
    zarr.create_group("nested.zarr").create_group("heat")
    with pytest.raises(ValueError, match="group that holds heat; name one"):
        run("denoise", "nested.zarr", "other.zarr")


def ome_of(path):
    group = zarr.open_group(path, mode="r")
    return group, group.attrs.get("ome", group.attrs)


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr_keeps_axes_place_and_levels(version):
    volume = texture(1, 2, 6, 120, 100)
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    datasets = [
        {
            "path": f"s{level}",
            "coordinateTransformations": [
                {"type": "scale", "scale": [1, 1, 2, 0.5 * 2**level, 0.5 * 2**level]},
                {"type": "translation", "translation": [0, 0, 7, 10, 20]},
            ],
        }
        for level in range(2)
    ]
    omero = {"channels": [{"label": "DAPI"}, {"label": "GFP"}]}
    image = {"multiscales": [{"name": "cells", "axes": axes, "datasets": datasets}], "omero": omero}
    attributes = image if version == 2 else {"ome": image | {"version": "0.5"}}
    group = zarr.create_group("in.zarr", zarr_format=version, attributes=attributes)
    group.create_array("s0", data=volume, chunks=(1, 1, 1, 120, 100))
    group.create_array("s1", data=volume[..., ::2, ::2])

    run("upscale", "in.zarr", "out.zarr", scale=2)
    group, image = ome_of("out.zarr")
    (entry,) = image["multiscales"]
    assert group.metadata.zarr_format == version
    assert (entry["name"], entry["axes"], image["omero"]) == ("cells", axes, omero)
    placing = [
        [step[step["type"]] for step in level["coordinateTransformations"]]
        for level in entry["datasets"]
    ]
    assert placing[0] == [[1, 1, 2, 0.25, 0.25], [0, 0, 7, 9.875, 19.875]]
    assert placing[1] == [[1, 1, 2, 0.5, 0.5], [0, 0, 7, 10, 20]]
    finest, halved = (group[level["path"]][:] for level in entry["datasets"])
    expected = pf.upscale(volume[0], (1, 2, 2), channel_axis=0, method=Bicubic(), noise=0)
    np.testing.assert_allclose(finest[0], expected, atol=1)
    np.testing.assert_array_equal(
        halved, np.rint(finest.reshape(1, 2, 6, 120, 2, 100, 2).mean((4, 6)))
    )


def test_a_tiff_becomes_ome_zarr_and_returns():
    header = {"axes": "ZCYX", "spacing": 2.0, "unit": "um"}
    stack = texture(2, 3, 20, 1100)
    tifffile.imwrite("in.tif", stack, imagej=True, resolution=(4, 4), metadata=header)
    run("denoise", "in.tif", "middle.ome.zarr")
    group, image = ome_of("middle.ome.zarr")
    assert group["0"].metadata.dimension_names == tuple("czyx")
    assert group["1"].shape == (3, 2, 10, 550) and image["version"] == "0.5"
    assert image["multiscales"][0]["axes"][-1]["unit"] == "micrometer"
    run("denoise", "middle.ome.zarr", "out.tif")
    after = pf.read("out.tif")
    assert after.spacing == {"Z": 2, "Y": 0.25, "X": 0.25}
    np.testing.assert_array_equal(after.arranged("ZCYX"), stack)


def interrupt(monkeypatch, output, after=3, **settings):
    """Run until a few chunks are done; return the list that notes every chunk saved."""
    saved, put = [], pieces.Pieces.put

    def noting(self, region, block):
        saved.append(region)
        if len(saved) == after + 1:
            raise KeyboardInterrupt
        put(self, region, block)

    monkeypatch.setattr(pieces.Pieces, "put", noting)
    np.save("in.npy", texture(400, 400))
    with pytest.raises(KeyboardInterrupt):
        run("upscale", "in.npy", output, scale=1.5, workers=1, **settings)
    return saved


def test_resume_does_only_what_is_left(monkeypatch):
    saved = interrupt(monkeypatch, "out.zarr")
    assert listing() == ["in.npy", "out.zarr.unfinished"]
    with pytest.raises(FileNotFoundError):
        zarr.open("out.zarr.unfinished", mode="r")
    with pytest.raises(FileExistsError, match="--resume continues it"):
        run("upscale", "in.npy", "out.zarr", scale=1.5)
    run("upscale", "in.npy", "out.zarr", scale=1.5, resume=True)
    assert len(saved) == 16 + 1 and listing() == ["in.npy", "out.zarr"]
    run("upscale", "in.npy", "whole.zarr", scale=1.5)
    np.testing.assert_array_equal(zarr.open("out.zarr")[:], zarr.open("whole.zarr")[:])


def test_resume_refuses_other_settings_or_input_and_loses_nothing(monkeypatch, tmp_path):
    interrupt(monkeypatch, "out.zarr")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(ValueError, match="--scale changed"):
        run("upscale", "in.npy", "out.zarr", scale=2, resume=True)
    np.save("in.npy", texture(400, 400) + 1)
    with pytest.raises(ValueError, match="the input changed"):
        run("upscale", "in.npy", "out.zarr", scale=1.5, resume=True)
    assert sorted(tmp_path.rglob("*")) == before
    run("upscale", "in.npy", "out.zarr", scale=2, overwrite=True)
    np.testing.assert_allclose(zarr.open("out.zarr")[:], in_memory("in.npy", 2), atol=1)


def test_an_interrupted_tiff_leaves_nothing(monkeypatch):
    interrupt(monkeypatch, "out.tif")
    assert listing() == ["in.npy"]


@pytest.mark.parametrize("folder", ["out.zarr", "out.zarr.unfinished"])
def test_overwrite_never_deletes_a_folder_that_is_no_store(tmp_path, folder):
    np.save("in.npy", texture(40, 40))
    notes = tmp_path / folder / "thesis" / "notes.txt"
    notes.parent.mkdir(parents=True)
    notes.write_text("precious")
    with pytest.raises(FileExistsError):
        run("denoise", "in.npy", "out.zarr", overwrite=True)
    assert notes.read_text() == "precious"


def test_a_store_is_replaced_only_on_request_and_never_from_inside():
    group = zarr.create_group("out.zarr")
    group.create_array("raw", data=texture(40, 40))
    with pytest.raises(ValueError, match="one inside the other"):
        run("denoise", "out.zarr/raw", "out.zarr", overwrite=True)
    np.save("in.npy", texture(30, 30))
    with pytest.raises(FileExistsError, match="--overwrite"):
        run("denoise", "in.npy", "out.zarr")
    assert group["raw"].shape == (40, 40)
    run("denoise", "in.npy", "out.zarr", overwrite=True)
    assert zarr.open("out.zarr").shape == (30, 30) and not Path("out.zarr/raw").exists()


def test_two_runs_never_share_an_output():
    np.save("in.npy", texture(40, 40))

    class Intruding(Bicubic):
        def fit(self, samples, effort):
            run("denoise", "in.npy", "out.zarr", overwrite=True)

    with pytest.raises(OSError, match="another run is writing it"):
        run("denoise", "in.npy", "out.zarr", method=Intruding())


@pytest.mark.parametrize("damage", ["cut", "scrambled", "metadata", "absent"])
def test_bad_input_gets_one_line_and_leaves_nothing(tmp_path, capsys, damage):
    source = tmp_path / ("in.tif" if damage in ("cut", "scrambled") else "in.zarr")
    if damage == "metadata":
        source.mkdir()
        (source / "zarr.json").write_text(json.dumps({"zarr_format": 3})[:-1])
    elif damage != "absent":
        tifffile.imwrite(source, texture(300, 300), tile=(64, 64), compression="zlib")
        source.write_bytes(source.read_bytes()[:-9000] + bytes(9000 * (damage == "scrambled")))
    before = listing()
    assert (
        main(["denoise", str(source), "-o", "out.zarr", "--noise", "0", "--method", "classic"]) == 1
    )
    (line,) = capsys.readouterr().err.splitlines()
    assert source.name in line and "unexpected" not in line and listing() == before


def test_large_files_stream_by_themselves_and_say_how_long_is_left(monkeypatch, capsys):
    tifffile.imwrite("in.tif", texture(300, 300))
    words = [
        "denoise",
        "in.tif",
        "--noise",
        "0",
        "--method",
        "classic",
        "--overwrite",
        "-o",
        "out.tif",
    ]
    monkeypatch.setattr(meter, "_PAUSE_SECONDS", 0)
    assert main(words) == 0 and "chunks" not in capsys.readouterr().err
    monkeypatch.setattr(single, "LARGE_BYTES", 300_000)
    assert main(words) == 0 and "restoring: 1 of 9 chunks, about 0:00:" in capsys.readouterr().err
    np.testing.assert_array_equal(tifffile.imread("out.tif"), texture(300, 300))
