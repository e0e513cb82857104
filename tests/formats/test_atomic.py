import errno

import pytest

from pixelfit.formats.atomic import replacing


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    path = tmp_path / "a.tif"
    path.write_text("precious")
    with pytest.raises(type(failure)), replacing(path, overwrite=True) as draft:
        draft.write_text("half")
        raise failure
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "precious"


def test_a_full_disk_is_blamed_on_the_name_that_was_asked_for(tmp_path):
    with pytest.raises(OSError, match=r"No space.*a\.tif"), replacing(tmp_path / "a.tif"):
        raise OSError(errno.ENOSPC, "No space left")


def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path):
    path = tmp_path / "a.tif"
    with pytest.raises(FileExistsError), replacing(path) as draft:
        draft.write_text("mine")
        path.write_text("theirs")
    assert path.read_text() == "theirs"


def test_replacing_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "a.tif", tmp_path / "link.tif"
    path.write_text("old")
    path.chmod(0o600)
    link.symlink_to(path)
    with replacing(link, overwrite=True) as draft:
        draft.write_text("new")
    assert link.is_symlink() and path.read_text() == "new"
    assert path.stat().st_mode & 0o777 == 0o600
