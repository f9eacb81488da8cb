import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import subphenotype as sub
from subphenotype.report import publish

PROGRAM = [sys.executable, "-m", "subphenotype"]


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", *PROGRAM[1:], "discover", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Seed of every random step" in done.stdout
    assert "subphenotype.cli.parser" in done.stderr
    assert "numpy" not in done.stderr


def test_version_and_usage_errors(cli, refused):
    done = cli("--version")
    assert (done.status, done.out) == (0, f"subphenotype {sub.__version__}\n")
    assert "demo" in refused()
    assert "discover" in refused("discovr")
    assert "--out" in refused("discover", "cohort.csv")


def test_our_own_failure_exits_1_with_a_traceback(cli, monkeypatch):
    monkeypatch.setattr("subphenotype.study.run.carry_out", lambda *_: 1 / 0)
    done = cli("discover", "cohort.csv", "--out", "out")
    assert done.status == 1
    assert "ZeroDivisionError" in done.err


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_search_and_leaves_nothing(cli, stop):
    command = [*PROGRAM, "discover", "cohort.csv", "--out", "out", "--null-draws", "20000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        process.stderr.readline()  # the first stage has begun
        process.send_signal(stop)
        rest = process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert "Traceback" not in rest
    assert [path.name for path in Path().iterdir()] == ["cohort.csv"]


def fill_the_disk(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def press_ctrl_c(*_):
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(("mishap", "status"), [(fill_the_disk, 2), (press_ctrl_c, 130)])
def test_the_old_folder_survives_a_mishap(cli, results, quick, monkeypatch, mishap, status):
    shutil.copytree(results, "out")
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    monkeypatch.setattr(publish, "summary_text", mishap)
    options = ["--site", "ward", "--out", "out", "--overwrite", "--quiet"]
    done = cli("discover", "cohort.csv", *quick, *options)
    assert done.status == status
    assert len(done.err.splitlines()) == 1
    assert {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")} == before
