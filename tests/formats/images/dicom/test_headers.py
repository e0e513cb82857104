"""What a DICOM header says of its pixels stays true, as GDCM and pydicom read it."""

import imagecodecs
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space, pack_bits

import pixelfit as pf
from pixelfit.formats.raster import Move
from pixelfit.formats.registry import resampled

PLANE = np.add(*np.indices((12, 16))).astype(np.uint16) * 10
VOLUME = np.stack([PLANE + 20 * z for z in range(4)])


def corners(path):
    image = sitk.ReadImage(path)
    ends = ([-0.5] * 3, [n - 0.5 for n in image.GetSize()])
    return [image.TransformContinuousIndexToPhysicalPoint(end) for end in ends]


def test_an_rt_image_keeps_its_place_on_the_receptor(dicom, enlarged):
    path = dicom(
        PLANE, kind=uid.RTImageStorage, ImagePlanePixelSpacing=[0.4, 0.8], RTImagePosition=[-6, 2.2]
    )
    after = pydicom.dcmread(enlarged(path))
    assert after.ImagePlanePixelSpacing == [0.2, 0.4] and after.RTImagePosition == [-6.2, 2.3]


@pytest.mark.parametrize("step", [4, -4])
def test_a_nuclear_medicine_volume_keeps_its_place(dicom, item, enlarged, step):
    detector = item(ImagePositionPatient=[-60, -40, 0], ImageOrientationPatient=[1, 0, 0, 0, 1, 0])
    path = dicom(
        VOLUME,
        kind=uid.NuclearMedicineImageStorage,
        Modality="NM",
        PixelSpacing=[4, 4],
        SpacingBetweenSlices=step,
        NumberOfSlices=4,
        SliceVector=[1, 2, 3, 4],
        DetectorInformationSequence=[detector],
    )
    after = pydicom.dcmread(enlarged(path, (2, 2, 2), sampling="area"))
    assert after.DetectorInformationSequence[0].ImagePositionPatient == [-61, -41, -step / 4]
    assert (after.NumberOfSlices, after.SliceVector) == (8, list(range(1, 9)))
    assert np.allclose(corners(after.filename), corners(path))


def test_the_views_of_two_detectors_are_not_slices(dicom):
    assert pf.read(dicom(VOLUME[:2], Modality="NM", DetectorVector=[1, 2])).axes == "TYX"


def test_a_dose_is_in_gray_and_follows_uneven_planes(dicom, enlarged):
    path = dicom(
        VOLUME,
        kind=uid.RTDoseStorage,
        DoseGridScaling=0.01,
        PixelSpacing=[2, 2],
        ImagePositionPatient=[0, 0, 10],
        ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
        GridFrameOffsetVector=[0, 4, 8, 16],
    )
    assert np.allclose(pf.read(path), VOLUME / 100)
    after = pydicom.dcmread(enlarged(path, (2, 1, 1), sampling="area"))
    heights = after.ImagePositionPatient[2] + np.array(after.GridFrameOffsetVector)
    assert heights.tolist() == [9, 11, 13, 15, 17, 20, 24, 28] and "RescaleSlope" not in after
    assert np.isclose(after.pixel_array.mean() * after.DoseGridScaling, VOLUME.mean() / 100, 0.01)


def overlay(bits, origin=(1, 1)):
    fields = [(0x10, "US", bits.shape[-2]), (0x11, "US", bits.shape[-1]), (0x40, "CS", "G")]
    fields += [(0x50, "SS", list(origin)), (0x100, "US", 1), (0x102, "US", 0)]
    fields += [(0x15, "IS", len(bits))] * (bits.ndim == 3) + [(0x3000, "OW", pack_bits(bits))]
    return [((0x6002, element), kind, value) for element, kind, value in fields]


def test_overlays_and_shutters_cover_what_they_did(dicom, enlarged, speckle):
    bits = speckle((5, 7)) & 1
    edges = {"LeftVertical": 2, "RightVertical": 15, "UpperHorizontal": 1, "LowerHorizontal": 10}
    path = dicom(
        PLANE,
        elements=overlay(bits, (3, 4)),
        CenterOfCircularShutter=[6, 8],
        RadiusOfCircularShutter=5,
        VerticesOfThePolygonalCollimator=[1, 1, 12, 16, 1, 16],
        **{f"Shutter{name}Edge": value for name, value in edges.items()},
    )
    after = pydicom.dcmread(enlarged(path, 3))
    assert np.array_equal(after.overlay_array(0x6002), np.kron(bits, np.ones((3, 3))))
    assert after[0x6002, 0x50].value == [7, 10]
    assert [after.get(f"Shutter{name}Edge") for name in edges] == [4, 45, 1, 30]
    assert (after.CenterOfCircularShutter, after.RadiusOfCircularShutter) == ([17, 23], 15)
    assert after.VerticesOfThePolygonalCollimator == [2, 2, 35, 47, 2, 47]


def test_an_overlay_of_several_frames_follows_them(dicom, enlarged, speckle):
    bits = speckle(VOLUME.shape) & 1
    after = pydicom.dcmread(enlarged(dicom(VOLUME, elements=overlay(bits)), (2, 2, 2)))
    assert np.array_equal(after.overlay_array(0x6002), np.kron(bits, np.ones((2, 2, 2))))


def test_an_overlay_in_spare_bits_gets_data_of_its_own(dicom, copied, speckle):
    bits = (speckle(PLANE.shape) & 1).astype(np.uint16)
    fields = [*overlay(bits)[:4], ((0x6002, 0x100), "US", 16), ((0x6002, 0x102), "US", 15)]
    path = dicom(PLANE | bits << 15, elements=fields, BitsStored=12, HighBit=11)
    after = pydicom.dcmread(copied(path))
    assert np.array_equal(after.pixel_array, PLANE)
    assert np.array_equal(after.overlay_array(0x6002), bits)


@pytest.mark.parametrize("colours", ["RGB", "YBR_FULL"])
@pytest.mark.parametrize("syntax", [uid.JPEGLSLossless, uid.JPEGLosslessSV1, uid.JPEGExtended12Bit])
def test_compressed_colours_are_those_that_the_header_names(dicom, copied, colours, syntax):
    rgb = np.full((12, 16, 3), (200, 30, 40), np.uint8)
    stored = convert_color_space(rgb, "RGB", colours)
    space = dict.fromkeys(("colorspace", "outcolorspace"), "RGB" if colours == "RGB" else "YCbCr")
    if syntax == uid.JPEGLSLossless:
        frame = imagecodecs.jpegls_encode(stored)
    else:
        frame = imagecodecs.jpeg8_encode(stored, lossless=syntax == uid.JPEGLosslessSV1, **space)
    path = dicom(stored, colours=colours, syntax=syntax, PixelData=encapsulate([frame]))
    assert np.allclose(sitk.GetArrayFromImage(sitk.ReadImage(copied(path))), rgb, rtol=0, atol=2)


@pytest.mark.parametrize("modality", ["US", "NM"])
def test_a_palette_shows_the_same_colours(dicom, copied, speckle, modality):
    indices, table = speckle((12, 16)), speckle((3, 256))
    elements = [(0x00281101 + n, "US", [256, 0, 16]) for n in range(3)]
    elements += [(0x00281201 + n, "OW", (table[n] * np.uint16(257)).tobytes()) for n in range(3)]
    path = dicom(indices, colours="PALETTE COLOR", Modality=modality, elements=elements)
    after = pydicom.dcmread(copied(path))
    assert after.BitsAllocated == 8
    if modality == "US":
        assert np.array_equal(after.pixel_array, table.T[indices])
    else:  # its indices are counts
        assert after.PhotometricInterpretation == "PALETTE COLOR"
        assert np.array_equal(after.pixel_array, indices)


def test_each_frame_keeps_a_rescale_that_holds_its_values(dicom, item, copied):
    def real_values(path):
        dataset = pydicom.dcmread(path)
        groups = dataset.PerFrameFunctionalGroupsSequence
        parts = [group.PixelValueTransformationSequence[0] for group in groups]
        pairs = zip(dataset.pixel_array, parts, strict=True)
        return np.array([f * float(p.RescaleSlope) + float(p.RescaleIntercept) for f, p in pairs])

    groups = [
        item(PixelValueTransformationSequence=[item(RescaleSlope=m, RescaleIntercept=b)])
        for m, b in ((0.01, 100), (0.02, 300), (0.05, 900), (0.07, 2000))
    ]
    path = dicom(np.stack([PLANE * 252] * 4), PerFrameFunctionalGroupsSequence=groups)
    assert np.allclose(pf.read(path), real_values(path))
    assert np.array_equal(real_values(copied(path)), real_values(path))
    image = pf.read(path)
    deeper = resampled(
        image, np.repeat(image.pixels, 2, axis=0) * 1.5 - 200, {"Z": Move(0.5, -0.25)}
    )
    pf.write(path.with_name("b.dcm"), deeper)
    assert np.allclose(real_values(path.with_name("b.dcm")), deeper, rtol=0, atol=0.1)


def test_a_parametric_map_stays_floats(dicom, enlarged):
    dataset = pydicom.dcmread(path := dicom(PLANE, kind=uid.ParametricMapStorage))
    del dataset.PixelData, dataset.BitsStored, dataset.HighBit, dataset.PixelRepresentation
    dataset.FloatPixelData, dataset.BitsAllocated = (PLANE / 7).astype("<f4").tobytes(), 32
    dataset.save_as(path)
    after = pydicom.dcmread(enlarged(path)).pixel_array
    assert after.dtype == np.float32 and np.isclose(after.mean(), PLANE.mean() / 7, 1e-3)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"ImageType": ["ORIGINAL", "PRIMARY", "M", "ND"]}, True),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "M_FFE"]}, True),
        ({"ComplexImageComponent": "MAGNITUDE"}, True),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "P", "ND"]}, False),
        ({"ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"]}, False),
        ({"ComplexImageComponent": "REAL"}, False),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "M"], "Modality": "CT"}, False),
    ],
)
def test_magnitude_mr_is_known_until_it_is_restored(dicom, enlarged, attributes, expected):
    path = dicom(PLANE, **{"Modality": "MR"} | attributes)
    assert pf.read(path).metadata.get("magnitude", False) == expected
    assert "magnitude" not in pf.read(enlarged(path)).metadata


def test_a_segmentation_stays_one_bit_of_classes(dicom):
    bits = (PLANE > 100).astype(np.uint8)
    layout = {"BitsAllocated": 1, "BitsStored": 1, "HighBit": 0, "PixelData": pack_bits(bits)}
    path = dicom(bits, kind=uid.SegmentationStorage, SegmentationType="BINARY", **layout)
    image = pf.read(path)
    pf.write(path, image, overwrite=True)
    after = pydicom.dcmread(path)
    assert image.classes and after.BitsAllocated == 1 and np.array_equal(after.pixel_array, bits)


def test_enhanced_frames_in_any_order_are_volumes_in_time(dicom, item, copied, enlarged):
    frames = [(t, z) for z in (2, 0, 3, 1) for t in range(3)]
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[1, 1])],
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
    )
    groups = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, 4 * z])],
            FrameContentSequence=[item(DimensionIndexValues=[t + 1, z + 1])],
        )
        for t, z in frames
    ]
    pointers = ("TemporalPositionIndex", "InStackPositionNumber")
    path = dicom(
        np.array([VOLUME[z] + 1000 * t for t, z in frames]),
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=groups,
        DimensionIndexSequence=[item(DimensionIndexPointer=name) for name in pointers],
    )
    image = pf.read(path)
    assert np.array_equal(image, [VOLUME + 1000 * t for t in range(3)]) and image.spacing["Z"] == 4
    assert pydicom.dcmread(copied(path)).PixelData == pydicom.dcmread(path).PixelData
    after = pydicom.dcmread(enlarged(path, (2, 1, 1), sampling="area"))
    assert after.NumberOfFrames == 24
    for plane, group in zip(after.pixel_array, after.PerFrameFunctionalGroupsSequence, strict=True):
        time, number = group.FrameContentSequence[0].DimensionIndexValues
        height = group.PlanePositionSequence[0].ImagePositionPatient[2]
        assert height == 2 * number - 3
        assert abs(plane.mean() - (PLANE.mean() + 5 * height + 1000 * (time - 1))) < 5
