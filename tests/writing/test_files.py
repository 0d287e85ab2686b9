import os

import pytest

from kindag import InputError
from kindag.writing.outputs import atomic_path, check_outputs


def test_a_finished_draft_replaces_the_file(tmp_path):
    path = tmp_path / "new" / "edges.csv"
    for text in ("first", "second"):
        with atomic_path(path) as draft:
            draft.write_text(text)
        assert path.read_text() == text
    assert os.listdir(path.parent) == ["edges.csv"]


def test_a_link_is_written_through(tmp_path):
    os.symlink(tmp_path / "elsewhere.csv", tmp_path / "edges.csv")
    with atomic_path(tmp_path / "edges.csv") as draft:
        draft.write_text("new")
    assert (tmp_path / "edges.csv").is_symlink() and (tmp_path / "elsewhere.csv").read_text() == "new"


def test_outputs_get_the_permissions_of_an_ordinary_file(tmp_path):
    (tmp_path / "plain").write_text("")
    with atomic_path(tmp_path / "atomic") as draft:
        draft.write_text("")
    assert (tmp_path / "atomic").stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.parametrize(
    ("raised", "seen"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "Full"), InputError)]
)
def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path, raised, seen):
    path = tmp_path / "edges.csv"
    path.write_text("old")
    with pytest.raises(seen), atomic_path(path) as draft:
        draft.write_text("half")
        raise raised
    assert path.read_text() == "old"
    assert os.listdir(tmp_path) == ["edges.csv"]


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_recognised_under_another_name(tmp_path, link):
    (tmp_path / "data.csv").write_text("a,b")
    link(tmp_path / "data.csv", tmp_path / "edges.csv")
    with pytest.raises(InputError, match="overwrite the input"):
        check_outputs([tmp_path / "sub" / ".." / "edges.csv"], [None, tmp_path / "data.csv"])


def test_nothing_is_written_into_a_folder_that_is_read_as_a_study(tmp_path):
    with pytest.raises(InputError, match="input folder"):
        check_outputs([tmp_path / "edges.csv"], [tmp_path])
    check_outputs([tmp_path / "out" / "edges.csv"], [tmp_path])


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_only_regular_files_are_replaced(tmp_path, make):
    make(tmp_path / "special")
    with pytest.raises(InputError, match="not a regular file"):
        check_outputs([tmp_path / "special"])


@pytest.mark.parametrize("below", ["edges.csv", "deeper/edges.csv"])
def test_a_file_in_place_of_the_folder_is_named(tmp_path, below):
    (tmp_path / "out").write_text("")
    with pytest.raises(InputError, match="is not a folder"):
        check_outputs([tmp_path / "out" / below])


def test_a_workbook_named_by_its_sheet_is_still_an_input(tmp_path):
    (book := tmp_path / "book.xlsx").write_bytes(b"data")
    with pytest.raises(InputError, match="overwrite"):
        check_outputs([book], [f"{book}#Clinical"])
