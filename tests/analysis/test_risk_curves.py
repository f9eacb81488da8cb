"""Risk along a score, against statsmodels and simulations with a known answer."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit
from statsmodels.duration.hazard_regression import PHReg

import subphenotype as sub
from subphenotype.analysis.outcomes.risk_curves import risk_curves_of, spline_terms
from subphenotype.analysis.outcomes.spec import OutcomeSpec
from subphenotype.data.cohort import Cohort
from subphenotype.stats.survival.prediction import predicted_hazard
from subphenotype.stats.survival.regression import cox

SPLINE = "cr(score, knots=knots[1:2], lower_bound=knots[0], upper_bound=knots[2]) - 1"


def trial(n=500, seed=0):
    rng = np.random.default_rng(seed)
    score, arm, age = rng.normal(size=n), rng.integers(2, size=n), rng.normal(60, 9, n)
    death, other = rng.exponential(np.exp(-0.7 * score)), rng.exponential(2, n)
    return pd.DataFrame(
        {
            "score": score,
            "arm": arm,
            "age": age,
            "died": (rng.random(n) < expit(-1 + score - 0.8 * arm * score)).astype(int),
            "cost": 10 + score**2 + rng.normal(size=n),
            "years": np.minimum(death, other),
            "dead": (death < other).astype(int),
            "cause": np.where(np.minimum(death, other) > 2, 0, np.where(death < other, 1, 2)),
        }
    )


def risks(frame, units=None, **roles):
    cohort = Cohort.of_table(sub.Table(frame, features=["score"], **roles))
    spec = OutcomeSpec.of(cohort, [1.0] if "survival" in roles else [])
    return risk_curves_of(frame[["score"]].to_numpy(), spec, np.arange(len(frame)), units, 0, 1)


def with_bend(frame, knots):
    return frame.assign(bend=spline_terms(frame["score"].to_numpy(), knots)[:, 1])


@pytest.mark.parametrize(("outcome", "regression"), [("died", smf.logit), ("cost", smf.ols)])
def test_a_curve_and_its_band_are_those_of_statsmodels(outcome, regression):
    frame = trial()
    knots = np.quantile(frame["score"], [0.1, 0.5, 0.9])  # noqa: F841 (the formula reads it)
    curve = risks(frame, outcome=outcome).curves
    fit = regression(f"{outcome} ~ {SPLINE}", frame).fit(disp=0)
    expected = fit.get_prediction(curve[["score"]]).summary_frame().iloc[:, [0, 2, 3]]
    assert np.allclose(curve[["estimate", "lower", "upper"]], expected, atol=1e-5)


def test_the_adjusted_interaction_is_that_of_statsmodels():
    frame = trial()
    found = risks(frame, outcome="died", treatment="arm", adjust="age")
    row = found.effects.query("term == 'interaction' and adjusted").iloc[0]
    frame = with_bend(frame, np.quantile(frame["score"], [0.1, 0.5, 0.9]))
    fit = smf.logit("died ~ score * arm + bend + age", frame).fit(disp=0)
    assert np.log(row["estimate"]) == pytest.approx(fit.params["score:arm"], abs=1e-5)
    assert row["p_value"] == pytest.approx(fit.pvalues["score:arm"], rel=1e-3)
    assert set(found.curves["arm"]) == {"", "0", "1"}


def test_incidence_is_breslows_with_the_slopes_of_statsmodels():
    frame = trial()
    knots = np.quantile(frame["score"], [0.1, 0.5, 0.9])
    curve = risks(frame, survival="years:dead").curves
    x, at = (with_bend(each, knots)[["score", "bend"]] for each in (frame, curve))
    slopes = PHReg(frame["years"], x, frame["dead"]).fit().params
    deaths = frame.query("dead == 1 and years <= 1")["years"]
    breslow = sum(1 / np.exp(x @ slopes)[frame["years"] >= time].sum() for time in deaths)
    assert np.allclose(curve["estimate"], 1 - np.exp(-breslow * np.exp(at @ slopes)), atol=1e-4)


def test_incidence_allows_for_a_competing_risk():
    curve = risks(trial(5000), survival="years:cause").curves.query("cause == '1'")
    own = np.exp(0.7 * curve["score"])
    assert np.allclose(curve["estimate"], own / (own + 0.5) * -np.expm1(-own - 0.5), atol=0.04)


def test_the_interval_of_a_predicted_hazard_covers_the_truth():
    covered = []
    for seed in range(300):
        frame = trial(200, seed)
        time, x = frame["years"].to_numpy(), frame[["score"]].to_numpy()
        fit = cox(time, frame["dead"].to_numpy(bool), x)
        hazard, error = predicted_hazard(fit, time, 1.0, 1 - x.mean(keepdims=True))
        covered.append(abs(np.log(hazard[0]) - 0.7) < 1.96 * error[0])
    assert 0.92 < np.mean(covered) < 0.98


@pytest.mark.parametrize("roles", [{"outcome": "died"}, {"survival": "years:dead"}])
def test_copies_of_a_subject_do_not_narrow_the_band(roles):
    frame = trial()
    copies = risks(pd.concat([frame] * 4, ignore_index=True), np.tile(range(500), 4), **roles)
    widths = [
        (c["upper"] - c["lower"]).mean() for c in (risks(frame, **roles).curves, copies.curves)
    ]
    assert widths[1] == pytest.approx(widths[0], rel=0.1)


def test_a_few_events_give_no_curve():
    found = risks(trial().assign(died=(np.arange(500) < 4).astype(int)), outcome="died")
    assert found.curves.empty
    assert "too few" in found.notes[0]
