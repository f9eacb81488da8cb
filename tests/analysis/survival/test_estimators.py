"""Against survival 3.5-3 and cmprsk 2.2-11. With e = (cause == of), the numbers are from:

km, aj : summary(survfit(Surv(time, e) ~ 1), times = at), and with factor(cause) for e. Where no
    event has happened yet R's Kaplan-Meier interval is 1 to 1; we give none.
lr, gray : survdiff(Surv(time, e) ~ g); cuminc(time, cause, g)
cox, zph, robust : coxph(Surv(time, e) ~ a + b); cox.zph of it; with cluster = (row - 1) %/% 3
crr : crr(time + 1, cause, cbind(a, b), failcode = of)
"""

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose

from subphenotype.stats.survival.curves import aalen_johansen, kaplan_meier, nelson_aalen
from subphenotype.stats.survival.regression import cox, fine_gray
from subphenotype.stats.survival.tests import concordance, gray_test, log_rank, proportional_hazards

R = {
    "made": {
        "km": [0.96, 0.93322249, 0.98754585, 200, 0.91112827, 0.87019007, 0.9539924, 151,
            0.74350042, 0.66291639, 0.83388023, 54],
        "aj": [0.04, 0.02028594, 0.078872364, 0.086714135, 0.05416519, 0.13882239, 0.22702543,
            0.16419326, 0.31390172],
        "lr": [15.800536],
        "gray": [14.105637],
        "cox": [0.63779534, 0.0274431, 0.20063099, 0.31658023, -178.9556, -173.71175, 0.64073386],
        "zph": [0.99044146, 0.11158428, 1.2698294],
        "robust": [0.21335437, 0.31523203],
        "crr": [0.30612488, 0.0018918034, 0.16289107, 0.30764349, -185.48547],
    },
    "pbc": {
        "km": [0.92822967, 0.9038131, 0.95330585, 388, 0.44216767, 0.37132803, 0.52652165, 35],
        "aj": [0.071770335, 0.050841481, 0.10131454, 0.52695378, 0.46010692, 0.60351252],
        "lr": [130.59223],
        "gray": [69.247126],
        "cox": [0.043130338, 0.14362385, 0.0080554245, 0.011418915, -873.47206, -810.41002,
            0.78592849],
        "zph": [0.58280108, 4.3422244, 4.8589748],
        "robust": [0.0076562266, 0.015458081],
        "crr": [0.04706118, 0.13833939, 0.0081220856, 0.015379135, -819.21101],
    },
    "pbcyears": {
        "km": [1, nan, nan, 418, 0.89148166, 0.84589198, 0.93952841, 56],
        "aj": [0, nan, nan, 0.079574459, 0.053099867, 0.11924878],
        "lr": [0.89837627],
        "gray": [1.3766638],
        "cox": [-0.09179492, 0.091671288, 0.023416709, 0.042850209, -137.81413, -127.06483,
            0.76430274],
        "zph": [0.2784462, 2.267227, 2.5138481],
        "robust": [0.016398637, 0.034144131],
        "crr": [-0.10211297, 0.026171319, 0.017705446, 0.033807655, -133.28831],
    },
    "actg": {
        "km": [0.94153317, 0.93155816, 0.951615, 1935, 0.74196804, 0.72261886, 0.76183533, 1058],
        "aj": [0.058466826, 0.049251483, 0.069406433, 0.25803196, 0.23915235, 0.278402],
        "lr": [49.194109],
        "gray": [46.937843],
        "cox": [-0.0041146528, -0.67928735, 0.00042385053, 0.092326184, -3865.7046, -3793.61,
            0.65890222],
        "zph": [13.643119, 7.4667635, 22.644775],
        "robust": [0.00047374838, 0.092812362],
        "crr": [-0.0041136183, -0.67907928, 0.00045868415, 0.09352797, -3793.8121],
    },
}  # fmt: skip


def made():
    """Heavily tied, with events of both causes and censoring at time 0."""
    i = np.arange(200)
    time, cause = (i * i + 3 * i) % 11 // (1 + i % 3), (i * 7 + i // 5) % 4 % 3
    return time.astype(float), cause, i % 3, np.c_[i % 3 + i % 7 / 4, i % 2]


@pytest.fixture(params=["made", *(pytest.param(n, marks=pytest.mark.reference) for n in [*R][1:])])
def case(request, data_folder):
    """Time, cause, groups, covariates, the cause of interest, horizons, and R's numbers."""
    name = request.param
    if name == "made":
        return *made(), 1, [0, 2, 5], R[name]
    if name == "actg":
        file, columns = "actg175.csv", ["days", "cens", "arms", ["cd40", "treat"]]
    else:
        file, columns = "pbc.csv", ["time", "status", "edema", ["age", "bili"]]
    time, *rest = (pd.read_csv(data_folder / file)[column].to_numpy() for column in columns)
    if name == "pbcyears":
        return time // 365, *rest, 1, [0, 9], R[name]
    return time, *rest, *((1, [365, 1000]) if name == "actg" else (2, [365, 3650])), R[name]


def test_curves_agree_with_survfit(case):
    time, cause, _, _, of, at, r = case
    km, aj = kaplan_meier(time, cause == of, at), aalen_johansen(time, cause, of, at)
    assert_allclose(np.c_[km.estimate, km.lower, km.upper, km.at_risk].ravel(), r["km"], 1e-6)
    assert_allclose(np.c_[aj.estimate, aj.lower, aj.upper].ravel(), r["aj"], 1e-6)


def test_tests_agree_with_survdiff_and_cuminc(case):
    time, cause, groups, _, of, _, r = case
    tests = log_rank(time, cause == of, groups), gray_test(time, cause, of, groups)
    assert_allclose([test.statistic for test in tests], r["lr"] + r["gray"], 1e-6)
    assert {test.df for test in tests} == {len(set(groups)) - 1}


def test_cox_agrees_with_coxph(case):
    time, cause, _, x, of, _, r = case
    fit = cox(time, cause == of, x)
    c = concordance(time, cause == of, x @ fit.coefficients)
    ours = [*fit.coefficients, *fit.standard_errors, fit.null_log_likelihood, fit.log_likelihood, c]
    assert_allclose(ours, r["cox"], 1e-5)
    drift = [proportional_hazards(fit, columns).statistic for columns in ([0], [1], [0, 1])]
    assert_allclose(drift, r["zph"], 1e-5)
    nested = cox(time, cause == of, x, groups=np.arange(len(x)) // 3)
    assert_allclose(nested.standard_errors, r["robust"], 1e-5)


def test_fine_gray_agrees_with_crr(case):
    time, cause, _, x, of, _, r = case
    fit = fine_gray(time + 1, cause, of, x)
    assert_allclose([*fit.coefficients, *fit.standard_errors, fit.log_likelihood], r["crr"], 1e-5)


@pytest.mark.reference
def test_changing_covariates_agree_with_tmerge_and_coxph(data_folder):
    # coxph(Surv(tstart, tstop, death) ~ log(bili) + albumin, cluster = id), after tmerge with tdc
    visits = pd.read_csv(data_folder / "pbcseq.csv")
    following = visits.groupby("id")["day"].shift(-1)
    start, stop = visits["day"].to_numpy(), following.fillna(visits["futime"]).to_numpy()
    event = (following.isna() & (visits["status"] == 2)).to_numpy()
    x = np.c_[np.log(visits["bili"]), visits["albumin"]]
    fit = cox(stop, event, x, start=start, groups=visits["id"].to_numpy())
    assert_allclose(fit.coefficients, [1.1446006, -1.9282347], 1e-6)
    assert_allclose(fit.standard_errors, [0.11447217, 0.20229028], 1e-5)
    assert_allclose(concordance(stop, event, x @ fit.coefficients, start=start), 0.89035408)
    assert_allclose(proportional_hazards(fit, [0, 1]).statistic, 2.9872902, 1e-5)


def test_fine_gray_weighs_exits_at_time_zero_as_crr_does():
    time = np.array([0.0, 0, 0, 0, 1, 1, 2, 3, 3, 4, 5, 6])
    cause = np.array([0, 0, 1, 2, 1, 0, 2, 1, 0, 1, 2, 0])
    fit = fine_gray(time, cause, 1, np.c_[[1.0, 0, 1, 0, 1, 1, 1, 0, 0, 1, 0, 0]])
    assert_allclose([*fit.coefficients, *fit.standard_errors], [1.50484131, 0.98306303], 1e-6)


def test_cumulative_hazard_is_the_sum_of_events_over_those_at_risk():
    hazard = nelson_aalen(np.array([2.0, 0, 2, 3, 5]), np.array([1, 0, 1, 0, 1], bool))
    assert_allclose(hazard, [2 / 4, 0, 2 / 4, 2 / 4, 2 / 4 + 1])


def test_a_curve_is_unknown_after_follow_up_ends_unless_everyone_had_an_event():
    time = np.array([1.0, 2.0])
    assert np.isnan(kaplan_meier(time, np.array([True, False]), [3]).estimate[0])
    assert kaplan_meier(time, np.array([False, True]), [3]).estimate[0] == 0


@pytest.mark.parametrize("units", [1e-6, 1, 1e6])
def test_a_group_without_events_is_not_estimable_and_the_rest_is_as_without_it(units):
    time, cause, groups, x = made()
    cause = np.where(groups == 2, 0, cause)
    fit = cox(time, cause == 1, units * np.c_[groups == 2, x])
    rest = cox(time[groups < 2], cause[groups < 2] == 1, units * x[groups < 2])
    assert fit.estimable.tolist() == [False, True, True]
    assert fit.df == 3
    assert_allclose(fit.coefficients[1:], rest.coefficients, 1e-6)
    assert_allclose(fit.standard_errors[1:], rest.standard_errors, 1e-5)
    assert not fine_gray(time, cause, 1, np.c_[groups == 2, x]).estimable[0]


def test_a_late_entrant_who_fails_at_once_is_not_estimable():
    time, cause, _, x = made()
    start, x = np.r_[np.full(200, -1), 4.2], np.c_[np.r_[np.zeros(200), 1], np.r_[x[:, 0], 0]]
    fit = cox(np.r_[time, 4.5], np.r_[cause == 1, True], x, start=start)
    assert fit.estimable.tolist() == [False, True]
    assert_allclose(fit.coefficients[1], cox(time, cause == 1, x[:200, 1:]).coefficients, 1e-6)


def test_repeated_and_constant_columns_are_not_estimable_and_not_counted():
    time, cause, _, x = made()
    fit = cox(time, cause == 1, np.c_[x, 2 * x[:, 1], np.ones(200)])
    assert (fit.estimable.tolist(), fit.df) == ([True, False, False, False], 2)


def test_without_events_or_a_second_group_nothing_is_tested():
    time, cause, groups, x = made()
    for c, g in ((0 * cause, groups), (cause, 0 * groups)):
        assert np.isnan([log_rank(time, c == 1, g).p_value, gray_test(time, c, 1, g).p_value]).all()
    assert not cox(time, cause == 9, x).estimable.any()
    assert not fine_gray(time, cause, 9, x).estimable.any()
    assert np.isnan(concordance(time, cause == 9, x[:, 0]))
    empty = cox(time, cause == 1, x[:, :0])
    assert empty.log_likelihood == pytest.approx(R["made"]["cox"][4])


@pytest.mark.parametrize("seed", range(5))
def test_concordance_counts_every_comparable_pair(seed):
    rng = np.random.default_rng(seed)
    start, risk, event = rng.integers(0, 5, 60), rng.integers(0, 4, 60) / 3, rng.random(60) < 0.6
    time = start + rng.integers(1, 5, 60)
    t = time[event, None]
    comparable = (start < t) & ((time > t) | ((time == t) & ~event))
    wins = (np.sign(risk[event, None] - risk) + 1) / 2
    assert concordance(time, event, risk, start=start) == pytest.approx(wins[comparable].mean())
