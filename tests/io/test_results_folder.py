import json
from pathlib import Path

import pytest

from subphenotype import InputError
from subphenotype.io.results_folder import Destination


def fill(folder, verdict):
    summary = {"verdict": verdict, "n_rows": 1, "solutions": [{"model": "m.zip"}]}
    (folder / "summary.json").write_text(json.dumps(summary))


def test_of_two_runs_to_one_folder_the_first_to_finish_keeps_it(tmp_path):
    def race():
        with Destination(tmp_path / "out").draft() as slow:
            fill(slow, "none")
            with Destination(tmp_path / "out").draft() as fast:
                fill(fast, "distinct")

    with pytest.raises(InputError, match="already exists"):
        race()
    assert "distinct" in (tmp_path / "out/summary.json").read_text()
    assert list(tmp_path.iterdir()) == [tmp_path / "out"]


def test_the_old_folder_is_put_back_if_the_new_one_cannot_move_in(tmp_path, monkeypatch):
    (tmp_path / "out").mkdir()
    fill(tmp_path / "out", "none")
    rename = Path.rename

    def failing(path, target):
        if path.name == "new":
            raise PermissionError
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", failing)
    place = Destination(tmp_path / "out", overwrite=True)
    with pytest.raises(InputError, match="Cannot write"), place.draft() as draft:
        fill(draft, "distinct")
    assert "none" in (tmp_path / "out/summary.json").read_text()
    assert list(tmp_path.iterdir()) == [tmp_path / "out"]


def test_an_empty_private_folder_behind_a_link_is_filled_and_stays_private(tmp_path):
    (tmp_path / "real").mkdir(mode=0o700)
    (tmp_path / "out").symlink_to("real")
    with Destination(tmp_path / "out").draft() as draft:
        fill(draft, "none")
    assert (tmp_path / "real/summary.json").exists()
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o700
