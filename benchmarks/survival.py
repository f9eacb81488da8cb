"""The survival estimators beside R's survival and cmprsk."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
from peers import in_r, row, warmed

from subphenotype.stats.survival.curves import aalen_johansen, kaplan_meier
from subphenotype.stats.survival.regression import cox, fine_gray
from subphenotype.stats.survival.tests import concordance, gray_test, log_rank, proportional_hazards

COVARIATES = 3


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


def compared(n: int, peers: Iterable[str]) -> list[dict]:
    frame, rows = cohort(n), []
    for peer in peers:
        title, job = jobs(frame)[peer]
        ours, theirs = warmed(job), in_r(peer, frame)
        answer = f"largest relative difference {np.abs(ours[1] / theirs[1] - 1).max():.0e}"
        rows.append(row(f"{title}, n {n:,}", f"R {peer.partition('-')[0]}", ours, theirs, answer))
    return rows


def beside_survival() -> list[dict]:
    """R's time for several causes grows with the square of the cohort, so it gets a tenth."""
    linear = ("survfit", "survdiff", "cuminc", "coxph", "coxph-intervals", "concordance")
    return compared(100_000, linear) + compared(10_000, ["survfit-causes"])


def beside_cmprsk() -> list[dict]:
    return compared(10_000, ["crr"])
