import numpy as np
import pydicom
import pytest
from pydicom import uid


def _item(**attributes):
    dataset = pydicom.Dataset()
    dataset.update(attributes)
    return dataset


@pytest.fixture
def item():
    return _item


@pytest.fixture
def dicom(tmp_path):
    """Save a file of these pixels and attributes, and give its path."""

    def save(pixels, name="a.dcm", kind=uid.MRImageStorage, colours="MONOCHROME2", **attributes):
        dataset = _item(SOPClassUID=kind, SeriesInstanceUID="1.2.3", StudyInstanceUID="1.2")
        dataset.set_pixel_data(np.ascontiguousarray(pixels), colours, 8 * pixels.itemsize)
        if syntax := attributes.pop("syntax", None):
            dataset.file_meta.TransferSyntaxUID = syntax
        for element in attributes.pop("elements", ()):
            dataset.add_new(*element)
        dataset.update(attributes)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pydicom.dcmwrite(tmp_path / name, dataset, enforce_file_format=True)
        return tmp_path / name

    return save
