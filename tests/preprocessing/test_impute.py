import numpy as np
import pandas as pd
import pytest

import subphenotype as sub


def correlated(n, rng):
    return rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], n)


@pytest.mark.parametrize("scale", [lambda z: z, np.exp], ids=["normal", "log-normal"])
def test_gaps_get_the_conditional_median(scale):
    # Given z1, z2 is N(0.8 z1, 0.6^2), and a median passes through any rising function.
    rng = np.random.default_rng(0)
    values = scale(correlated(5000, rng))
    values[rng.random(5000) < 0.2, 1] = np.nan
    imputer = sub.Impute().learn(sub.Table.from_values(values), 0)
    given = np.array([-1.0, 0.0, 1.0])
    filled = imputer.apply(sub.Table.from_values(np.c_[scale(given), np.full(3, np.nan)])).values
    assert filled[:, 0].tolist() == scale(given).tolist()
    assert filled[:, 1] == pytest.approx(scale(0.8 * given), abs=0.08, rel=0.08)


def test_draws_have_the_conditional_spread():
    table = sub.Table.from_values(correlated(3000, np.random.default_rng(0)))
    patient = sub.Table.from_values(np.array([[0.5, np.nan]]))
    imputers = [sub.Impute().learn(table, seed) for seed in range(30)]
    draws = np.vstack([drawn.values for imputer in imputers for drawn in imputer.draws(patient)])
    assert (draws[:, 0] == 0.5).all()
    assert (draws[:, 1].mean(), draws[:, 1].std()) == pytest.approx((0.4, 0.6), abs=0.07)


def test_only_values_that_a_column_can_take_are_imputed():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(300, 1)) + 0.5 * rng.normal(size=(300, 6))
    frame = pd.DataFrame(
        {
            "severity": z[:, 0],
            "binary": (z[:, 1] > 1) * 1,
            "ordinal": np.digitize(z[:, 2], [-1, 0, 1]),
            "nominal": np.array(["red", "green", "blue"])[np.digitize(z[:, 3], [-0.5, 0.5])],
            "dose": np.maximum(z[:, 4], 0),
            "count": rng.poisson(np.exp(z[:, 5])),
        }
    )
    table = sub.Table(frame.mask(rng.random(frame.shape) < 0.2))
    imputer = sub.Impute().learn(table, 0)
    extreme = np.c_[[-50, 50], np.full((2, 5), np.nan)]
    gapped = sub.Table.from_values(np.vstack([table.values, extreme]), table.schema)
    for filled in (imputer.apply(gapped), *imputer.draws(gapped)):
        _, binary, ordinal, nominal, dose, count = filled.values.T
        assert (set(binary), set(ordinal), set(nominal)) == ({0, 1}, {0, 1, 2, 3}, {0, 1, 2})
        assert dose.min() == count.min() == 0
        assert not (count % 1).any()


def test_probability_falls_when_the_deciding_value_is_missing():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, 2)) + np.outer(np.arange(400) % 2, [12, 0])
    model = sub.KMeans(2).fit(sub.Table.from_values(values))
    table = model.assign(np.array([[12.0, np.nan], [np.nan, 0.0]])).table
    assert table["probability"].tolist() == pytest.approx([1, 0.5], abs=0.15)
    assert table["fit"][1] in ("uncertain", "novel")
