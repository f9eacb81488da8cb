import numpy as np
import pandas as pd

import subphenotype as sub
from subphenotype.analysis.repeated_values import repeated_value_warnings

LABELS = np.repeat([1, 2], [140, 60])


def assays():
    values = np.random.default_rng(0).lognormal(0, 0.4, (200, 3)).round(2)
    return pd.DataFrame(values, columns=["il6", "il8", "crp"])


def test_a_batch_with_its_own_limit_is_flagged_on_the_first_screen():
    frame = assays()
    frame.loc[140:, ["il6", "il8"]] += 6
    frame.loc[140:187, ["il6", "il8"]] = 6.9
    study = sub.discover(frame, method="kmeans", k=2, repeats=3, null_draws=19)
    (warning,) = (text for text in study.warnings if "one repeated value" in text)
    assert warning.startswith("Cluster 2")
    assert "il6 is exactly 6.9 in 80%, il8 is exactly 6.9 in 80%" in warning


def test_a_ceiling_in_one_column_with_missing_values_is_flagged():
    frame = assays()
    frame.loc[140:, "crp"] = np.tile([300, 300, 300, 250, np.nan], 12)
    (warning,) = repeated_value_warnings(sub.Table(frame), LABELS)
    assert "crp is exactly 300 in 75%" in warning


def test_a_floor_that_every_cluster_shares_or_a_short_scale_is_not_flagged():
    frame = assays().assign(stage=LABELS * 1.5)
    frame["il6"] = frame["il6"].clip(lower=1.2)
    assert repeated_value_warnings(sub.Table(frame, continuous="stage"), LABELS) == []
