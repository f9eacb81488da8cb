"""Numbers from R 4's glm, lm, survival and cmprsk. Intervals are Wald's."""

import pandas as pd
import pytest

import subphenotype as sub

pytestmark = pytest.mark.reference

ENDS = ["estimate", "lower", "upper"]


def agrees(table, query, columns, expected):
    (found,) = table.query(query)[columns].to_numpy(float)
    assert found == pytest.approx(expected, rel=5e-5)


def test_competing_risks_on_pbc(data_folder):
    # d <- pbc[!is.na(pbc$stage), ]; d$g <- relevel(factor(d$stage), "3")
    cohort = sub.read_table(data_folder / "pbc.csv", labels="stage", survival="time:status")
    found = sub.outcomes(cohort, outcome="albumin", adjust="age,bili,sex", horizons=[1000, 3000])
    effects, tests = found.effects.query("cluster == '4' and cause != '1'"), found.tests
    assert set(effects["reference"]) == {"3"}
    # coxph(Surv(time, status == 2) ~ g), then + age + bili + sex; and crr(..., failcode = 2)
    agrees(effects, "measure == 'hazard_ratio' and not adjusted", ENDS, [2.71652, 1.90283, 3.87817])
    agrees(effects, "measure == 'hazard_ratio' and adjusted", ENDS, [2.36433, 1.63362, 3.42187])
    fine_gray = "measure == 'subdistribution_hazard_ratio' and adjusted"
    agrees(effects, fine_gray, ENDS, [2.20850, 1.53123, 3.18533])
    # confint(lm(albumin ~ g + age + bili + sex))
    means = "measure == 'mean_difference' and adjusted"
    agrees(effects, means, ENDS, [-0.2253961, -0.3151891, -0.1356031])
    # survdiff, cuminc()$Tests, cox.zph, anova of the Cox models without and with g, anova(lm)
    for test, cause, statistic in [
        ("log_rank", "2", 70.07624),
        ("gray", "1", 2.101842),
        ("gray", "2", 60.829417),
        ("proportional_hazards", "2", 11.760092),
        ("likelihood_ratio", "2", 43.41031),
        ("anova", "", 18.58977),
    ]:
        agrees(
            tests, f"test == '{test}' and cause == '{cause}'", ["statistic", "df"], [statistic, 3]
        )
    # timepoints(cuminc(time, status, stage), c(1000, 3000))
    assert found.incidence.query("cluster == '4'")["estimate"].tolist() == pytest.approx(
        [0.02777778, 0.08209917, 0.36821338, 0.61446906]
    )


def test_four_arms_on_actg175(data_folder):
    # coxph(Surv(days, cens) ~ g + g:t + age + cd40) with g <- factor(strat), t <- factor(arms),
    # against ~ g + t + age + cd40; likewise glm(cens ~ ..., binomial) and lm(cd420 ~ ...).
    frame = pd.read_csv(data_folder / "actg175.csv")
    found = sub.outcomes(frame, "strat", "cens,cd420", "days:cens", "arms", "age,cd40")
    effects = found.effects.query("cluster == '3' and arm == '1' and adjusted")
    agrees(effects, "measure == 'treatment_hazard_ratio'", ENDS, [0.407160, 0.287564, 0.576494])
    agrees(effects, "measure == 'treatment_odds_ratio'", ENDS, [0.379097, 0.246202, 0.583726])
    tests = found.tests.query("test == 'interaction'")
    agrees(tests, "cause == '1'", ["statistic", "df", "p_value"], [10.803, 6, 0.09467])
    agrees(tests, "cause == '' and variable == 'cens'", ["statistic", "df"], [9.4073, 6])
    agrees(tests, "variable == 'cd420'", ["p_value"], [0.8441])
    assert not found.warnings()


def test_the_command_line_on_indo_rct(data_folder, tmp_path):
    from subphenotype.cli.main import main

    roles = ["--outcome", "outcome", "--treatment", "rx", "--adjust", "age,risk,gender"]
    command = ["evaluate", data_folder / "indo_rct.csv", "--labels", "sod", *roles]
    assert main([*command, "--out", tmp_path / "out", "--quiet"]) == 0
    effects, tests = (pd.read_csv(tmp_path / f"out/tables/{n}.csv") for n in ("effects", "tests"))
    # glm(y ~ sod, binomial), then + age + risk + gender, then + sod:rx
    agrees(effects, "measure == 'odds_ratio' and not adjusted", ENDS, [1.20565, 0.666029, 2.18248])
    agrees(effects, "measure == 'odds_ratio' and adjusted", ENDS, [1.86108, 0.956500, 3.62116])
    agrees(tests, "test == 'chi_square'", ["statistic"], [0.3823898])
    agrees(tests, "test == 'interaction'", ["statistic", "df"], [0.15105, 1])
    own = effects.query("cluster == '1_yes' and reference == '0_placebo' and event == '1_yes'")
    agrees(own, "adjusted", [*ENDS, "p_value"], [0.495620, 0.283927, 0.865147, 0.0135266])
    # 23 of 248 on indomethacin, and 40 of 247 on placebo.
    agrees(own, "measure == 'number_needed_to_treat'", ["estimate"], [1 / (40 / 247 - 23 / 248)])
    # prop.test(16, 107, correct = FALSE)
    rates = pd.read_csv(tmp_path / "out/tables/outcome_rates.csv")
    agrees(rates, "cluster == '0_no'", ENDS, [16 / 107, 0.09418831, 0.22916957])
