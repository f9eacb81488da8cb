"""Access to the public cohorts, which are not part of the repository."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("SUBPHENOTYPE_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data_folder():
    return DATA


def pytest_runtest_setup(item):
    if item.get_closest_marker("reference") and not DATA.is_dir():
        stop = pytest.fail if os.environ.get("SUBPHENOTYPE_REQUIRE_DATA") else pytest.skip
        stop("The public cohorts are absent; set SUBPHENOTYPE_DATA to their folder.")
