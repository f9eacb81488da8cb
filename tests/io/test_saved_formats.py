"""Files saved in each released format still open, and place patients as they did.

Never remake these files: add a folder for a new format.
"""

from pathlib import Path

import pandas as pd
import pytest

import subphenotype as sub

SAVED = sorted(Path(__file__).parent.glob("format_*/*.zip"))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_saved_model_assigns_as_it_did(path):
    patients = pd.read_csv(path.with_suffix(".patients.csv"))
    expected = pd.read_csv(path.with_suffix(".expected.csv"))
    table = sub.load(path).assign(patients).table
    pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False, rtol=1e-4)
