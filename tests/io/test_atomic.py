import os
from pathlib import Path

import pytest

from subphenotype import InputError
from subphenotype.io.atomic import atomic_write


def write(path, content, interruption=None):
    with atomic_write(path) as stream:
        stream.write(content)
        if interruption:
            raise interruption


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.csv"
    write(path, b"old")
    with pytest.raises(KeyboardInterrupt):
        write(path, b"new", KeyboardInterrupt)
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, b"old")]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    path, link = tmp_path / "out.csv", tmp_path / "latest.csv"
    path.touch(mode=0o600)
    link.symlink_to(path)
    write(link, b"new")
    assert link.is_symlink()
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_place_that_cannot_hold_a_file_is_named(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        write(tmp_path, b"")
    with pytest.raises(InputError, match=r"Cannot write .*absent"):
        write(tmp_path / "absent" / "out.csv", b"")
    assert not list(tmp_path.iterdir())


def test_the_next_write_removes_a_killed_runs_rows_but_not_a_live_runs(tmp_path):
    (tmp_path / ".subphenotype-0123abcd.part").write_text("rows")
    with atomic_write(tmp_path / "slow.csv") as slow:
        slow.write(b"slow")
        write(tmp_path / "fast.csv", b"fast")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["fast.csv", "slow.csv"]


def test_a_file_open_in_excel_is_named_and_the_new_one_kept(tmp_path, monkeypatch):
    def as_on_windows(path, target):
        raise PermissionError(13, "Access is denied")

    write(tmp_path / "out.csv", b"old")
    monkeypatch.setattr(Path, "replace", as_on_windows)
    with pytest.raises(InputError, match=r"out\.csv, which is .* open .*out-new\.csv"):
        write(tmp_path / "out.csv", b"new")
    found = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    assert found == {"out.csv": b"old", "out-new.csv": b"new"}
