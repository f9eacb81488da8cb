"""The survival estimators beside R's survival and cmprsk, and follow-up of a large cohort.

python benchmarks/survival.py [--quick]
"""

import argparse
from collections.abc import Callable

import numpy as np
import pandas as pd
from common import machine, show
from peers import in_r, timed, warmed

import subphenotype as sub
from subphenotype.clinical.survival.aalen_johansen import aalen_johansen
from subphenotype.clinical.survival.concordance import concordance
from subphenotype.clinical.survival.cox import cox
from subphenotype.clinical.survival.fine_gray import fine_gray
from subphenotype.clinical.survival.gray import gray_test
from subphenotype.clinical.survival.kaplan_meier import kaplan_meier
from subphenotype.clinical.survival.log_rank import log_rank
from subphenotype.clinical.survival.proportional import proportional_hazards

COVARIATES = 3
VISITS = 5
# R's time grows with the square of the cohort for these, so they are compared on a tenth of it.
QUADRATIC = ("survfit-causes", "crr")


def cohort(n: int) -> pd.DataFrame:
    """Two causes and censoring, in whole days, so that most times are tied."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, COVARIATES))
    scales = 1000 * np.c_[np.ones(n), np.exp(-x @ [0.5, -0.3, 0.1]), np.full(n, 2)]
    times = rng.exponential(scales)
    time = np.ceil(times.min(axis=1))
    frame = pd.DataFrame(x).add_prefix("x").assign(time=time, cause=times.argmin(axis=1))
    return frame.assign(group=np.digitize(x[:, 2], [-1, 0, 1]), start=rng.integers(0, time))


def jobs(frame: pd.DataFrame) -> dict[str, tuple[str, Callable[[], object]]]:
    """By its job in peers.R, each estimator's title and our answer."""
    time, cause, group, start = (frame[c].to_numpy() for c in ("time", "cause", "group", "start"))
    x, event = frame.filter(like="x").to_numpy(), cause == 1

    def with_errors(fit):
        return [*fit.coefficients, *fit.standard_errors]

    def checked():
        fit = cox(time, event, x)
        return [*with_errors(fit), proportional_hazards(fit, range(COVARIATES)).statistic]

    return {
        "survfit": ("Kaplan-Meier", lambda: kaplan_meier(time, event, [365]).lower),
        "survfit-causes": ("Aalen-Johansen", lambda: aalen_johansen(time, cause, 1, [365]).lower),
        "survdiff": ("Log-rank", lambda: log_rank(time, event, group).statistic),
        "cuminc": ("Gray's test", lambda: gray_test(time, cause, 1, group).statistic),
        "coxph": ("Cox, and its check of proportional hazards", checked),
        "coxph-intervals": (
            "Cox, (start, stop]",
            lambda: with_errors(cox(time, event, x, start=start)),
        ),
        "concordance": ("Concordance", lambda: concordance(time, event, x[:, 0])),
        "crr": ("Fine-Gray", lambda: with_errors(fine_gray(time, cause, 1, x))),
    }


def compared(n: int, peers: set[str]) -> list[dict]:
    frame, rows = cohort(n), []
    for peer, (title, job) in jobs(frame).items():
        if peer not in peers and not peers.isdisjoint(QUADRATIC):
            continue
        seconds, ours = warmed(job)
        rows.append({"Estimator": title, "Patients": f"{n:,}", "Seconds": seconds})
        if peer in peers:
            theirs, answer = in_r(peer, frame)
            rows[-1] |= {"R": peer.partition("-")[0], "R seconds": theirs}
            rows[-1] |= {"Times faster": theirs / seconds}
            rows[-1] |= {"Largest relative difference": float(np.abs(ours / answer - 1).max())}
    return rows


def followed(n: int) -> dict:
    """Assigning every visit, the transitions, and all the Cox models."""
    rng, frame = np.random.default_rng(1), cohort(n).rename_axis("id").reset_index()
    baseline = sub.Table(frame, id="id", features="x*", survival="time:cause")
    model = sub.method("kmeans", k=3, starts=1).fit(baseline)
    visits = frame.loc[frame.index.repeat(VISITS)].filter(regex="id|x|time")
    visits["day"] = np.ceil(visits.pop("time") * rng.random(len(visits)))
    visits["x0"] += rng.normal(size=len(visits))
    seconds, _ = timed(lambda: sub.follow_up(model, visits, "day", baseline).changed)
    return {
        "Estimator": f"Follow-up, {VISITS} visits each",
        "Patients": f"{n:,}",
        "Seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    n = 5000 if parser.parse_args().quick else 100_000
    linear = jobs(cohort(10)).keys() - QUADRATIC
    rows = [*compared(n, linear), followed(n), *compared(n // 10, set(QUADRATIC))]
    show(f"Survival and follow-up ({machine()})", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
