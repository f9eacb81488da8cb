import json
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import subphenotype as sub
from subphenotype.io import model_file as model_archive
from subphenotype.io.model_file import MANIFEST, pack, unpack

TABLE = sub.Table.from_values(sub.datasets.with_subgroups(90, 4, missing=0.05).frame.to_numpy())
METHOD = sub.Pipeline([sub.Standardize(), sub.PCA()], sub.KMeans(k=3, starts=4))


@pytest.fixture(scope="module")
def model():
    return METHOD.fit(TABLE)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="module")
def content(model, folder):
    model.save(folder / "model.zip")
    return (folder / "model.zip").read_bytes()


def load(content, folder):
    (folder / "given.zip").write_bytes(content)
    return sub.load(folder / "given.zip")


def members_of(content):
    with ZipFile(BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members):
    buffer = BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return buffer.getvalue()


def test_a_loaded_model_assigns_identically_and_holds_no_training_labels(model, content, folder):
    loaded = load(content, folder)
    pd.testing.assert_frame_equal(
        loaded.assign(TABLE).table, model.assign(TABLE).table, check_exact=True
    )
    assert (loaded.method, loaded.metrics, loaded.training) == (METHOD, model.metrics, None)


def test_refitting_or_reloading_saves_the_same_bytes(content, folder):
    for again in (METHOD.fit(TABLE), load(content, folder)):
        again.save(folder / "again.zip")
        assert (folder / "again.zip").read_bytes() == content
    assert {entry.date_time[0] for entry in ZipFile(BytesIO(content)).infolist()} == {1980}


def test_a_fresh_process_loads_it_without_the_slow_libraries(content, folder):
    script = (
        "import sys, subphenotype; k = subphenotype.load(sys.argv[1]).k;"
        "print(k, *{'sklearn', 'scipy.stats', 'matplotlib'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, folder / "model.zip"])
    assert output.split() == [b"3"]


def test_a_setting_absent_from_the_file_takes_its_default(content, folder):
    encoded, arrays = unpack(BytesIO(content))
    del encoded["fields"]["method"]["fields"]["clusterer"]["fields"]["starts"]
    assert load(pack(encoded, arrays), folder).method.clusterer == sub.KMeans(k=3)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.data())
def test_damaged_bytes_give_an_input_error_or_the_same_model(content, folder, data):
    start = data.draw(st.integers(0, len(content) - 1))
    length = data.draw(st.sampled_from([0, 1, 1, 2, 4, 50, len(content)]))
    damaged = content[:start] + data.draw(st.binary(max_size=4)) + content[start + length :]
    try:
        load(damaged, folder).save(folder / "survivor.zip")
        outcome = (folder / "survivor.zip").read_bytes() == content
    except sub.InputError as error:
        outcome = "given.zip" in str(error)
    assert outcome


def test_any_member_changed_or_removed_is_noticed(content, folder):
    members = members_of(content)
    assert load(zipped(members), folder).k == 3
    for name, member in members.items():
        flipped = member[:-1] + bytes([member[-1] ^ 1])
        changed = member.replace(b'"x1"', b'"x9"') if name == MANIFEST else flipped
        with pytest.raises(sub.InputError, match="changed since it was saved"):
            load(zipped(members | {name: changed}), folder)
        with pytest.raises(sub.InputError, match=r"given\.zip"):
            load(zipped({n: m for n, m in members.items() if n != name}), folder)


def test_parts_that_do_not_fit_together_are_refused_at_load(content, folder):
    encoded, arrays = unpack(BytesIO(content))
    at = encoded["fields"]["rule"]["fields"]["last"]["fields"]["centres"]["array"]
    for centres in (np.zeros((3, 9)), np.zeros((2, 2)), arrays[at] * np.nan):
        with pytest.raises(sub.InputError, match=r"given\.zip"):
            load(pack(encoded, [*arrays[:at], centres, *arrays[at + 1 :]]), folder)


def test_an_array_of_objects_is_never_unpickled(content, folder, monkeypatch):
    pickled = BytesIO()
    np.save(pickled, np.array([{}]), allow_pickle=True)
    monkeypatch.setattr(model_archive, "_array_bytes", lambda array: pickled.getvalue())
    with pytest.raises(sub.InputError, match="other than numbers"):
        load(pack(*unpack(BytesIO(content))), folder)


def test_a_newer_format_asks_for_an_upgrade(content, folder):
    members = members_of(content)
    manifest = json.dumps(json.loads(members[MANIFEST]) | {"format_version": 99})
    with pytest.raises(sub.InputError, match=r"format 99.*Upgrade"):
        load(zipped(members | {MANIFEST: manifest}), folder)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_MANIFEST_BYTES", "MAX_MEMBERS"])
def test_an_oversized_file_is_refused_before_it_is_decompressed(
    content, folder, monkeypatch, limit
):
    monkeypatch.setattr(model_archive, limit, 2)
    monkeypatch.delattr(ZipFile, "open")
    with pytest.raises(sub.InputError, match=r"exceed the limit|more than 2 files"):
        load(content, folder)


def test_what_is_not_a_model_file_is_named(folder):
    (folder / "cohort.csv").write_text("age,sex\n")
    for path in (folder / "cohort.csv", folder / "absent.zip", folder):
        with pytest.raises(sub.InputError, match=path.name):
            sub.load(path)


def test_a_model_that_could_not_be_loaded_is_not_written(model, tmp_path):
    with pytest.raises(sub.InputError, match=r"Cannot save.*Model\.metrics"):
        replace(model, metrics={"wss": "large"}).save(tmp_path / "model.zip")
    assert not list(tmp_path.iterdir())


def test_a_users_class_with_one_of_our_names_is_not_saved_as_ours(model, tmp_path):
    namesake = type("KMeans", (sub.KMeans,), {"__module__": __name__})
    with pytest.raises(sub.InputError, match="another name"):
        replace(model, method=namesake(k=3)).save(tmp_path / "model.zip")


def test_a_repeated_feature_and_an_impossible_count_are_refused_on_loading(content, folder):
    encoded, arrays = unpack(BytesIO(content))
    with pytest.raises(sub.InputError, match="count of noise"):
        load(pack(encoded | {"fields": encoded["fields"] | {"noise": 10**30}}, arrays), folder)
    encoded["fields"]["schema"]["fields"]["columns"][1]["fields"]["name"] = "x1"
    with pytest.raises(sub.InputError, match="one name"):
        load(pack(encoded, arrays), folder)


def places_in(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places_in(child)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.data())
def test_a_wrong_field_under_a_right_checksum_gives_only_a_clear_error(content, folder, data):
    encoded, arrays = unpack(BytesIO(content))
    places = list(places_in(encoded))
    node, key = places[data.draw(st.integers(0, len(places) - 1))]
    node[key] = data.draw(st.sampled_from([None, -1, 0, 3, 10**30, 0.5, "", "x1", [], {}, True]))
    with suppress(sub.SubphenotypeError):
        model = load(pack(encoded, arrays), folder)
        found = sub.validate(model, TABLE.frame[:15])
        assert len(found.replication) == model.k
