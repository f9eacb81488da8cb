"""Consensus and Louvain beside their peers. As a script, the verdict on matrices."""

from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
from common import machine, show
from peers import in_r, row, timed, warmed
from scipy.spatial.distance import pdist
from sklearn.metrics import adjusted_rand_score
from speed import NUMERIC

import subphenotype as sub
from subphenotype.core.executor import run
from subphenotype.datasets import with_subgroups, without_subgroups
from subphenotype.datasets.populations import FAMILIES

REPEATS = 100
PEER_REPEATS = 10  # as in peers.R


def scores(frame: pd.DataFrame) -> np.ndarray:
    values = sub.Table(frame, missing_codes="none").values
    return np.nan_to_num((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0))


def consensus() -> list[dict]:
    """The peer's resampling loop is timed on 10 subsamples and scaled to 100."""
    table, rows = sub.Table.from_values(scores(NUMERIC.frame)), []

    def at_four(method: sub.Method) -> np.ndarray:
        return sub.consensus(method, sub.pairwise(table, "euclidean"), repeats=REPEATS).labels[4]

    for name, method in (("hc", sub.Hierarchical()), ("pam", sub.PAM())):
        ours = warmed(partial(at_four, method))
        seconds, labels = in_r(f"consensus-{name}", NUMERIC.frame)
        theirs = seconds * REPEATS / PEER_REPEATS, labels
        aris = (adjusted_rand_score(NUMERIC.labels, t[1].astype(int)) for t in (ours, theirs))
        job = f"Consensus of {method.title}, n 2,000, k 2-6, {REPEATS} subsamples"
        peer = f"ConsensusClusterPlus, scaled from {PEER_REPEATS} subsamples"
        rows.append(row(job, peer, ours, theirs, "ARI at k = 4: {:.2f} v {:.2f}".format(*aris)))
    return rows


def louvain() -> list[dict]:
    import bct

    weights = np.corrcoef(scores(with_subgroups(2000, 40, k=4, separation=4, seed=80).frame))
    np.fill_diagonal(weights, 0)
    pairs, seeds = sub.Pairwise(weights, "similarity"), range(3)

    def three_runs() -> list[float]:
        division = sub.Louvain().divide(pairs, [None], 0)

        def modularity(seed: int) -> float:
            return division.metrics(division.labels(None, seed))["modularity"]

        return run(modularity, seeds, jobs=None, title="")

    ours = warmed(three_runs)
    theirs = timed(
        lambda: [bct.community_louvain(weights, B="negative_sym", seed=s)[1] for s in seeds]
    )
    quality = f"mean Q {ours[1].mean():.5f} v {theirs[1].mean():.5f}"
    return [row("Signed Louvain, n 2,000, 3 runs", "bctpy", ours, theirs, quality)]


def matrices() -> list[dict]:
    """Verdicts on bare matrices of 200 patients, five cohorts to a cell."""
    seeds = range(200, 205)
    cohorts = {f: [without_subgroups(f, 200, seed=s) for s in seeds] for f in FAMILIES}
    for k, apart in ((3, 3), (3, 4), (2, 5), (3, 5), (2, 7), (5, 7)):
        made = [with_subgroups(200, 10, k=k, separation=apart, seed=s) for s in seeds]
        cohorts[f"{k} groups {apart} SD apart"] = made
    makers = {
        "Euclidean": lambda f: sub.Pairwise(pdist(scores(f))),
        "Gower": lambda f: sub.Pairwise(sub.pairwise(sub.Table(f, missing_codes="none")).square),
        "correlation": lambda f: sub.Pairwise(np.corrcoef(scores(f)), "similarity"),
    }

    def tally(make, cohorts: list) -> str:
        found = Counter(sub.structure_test(make(c.frame), null_draws=39).verdict for c in cohorts)
        return ", ".join(f"{count} {verdict}" for verdict, count in found.most_common())

    return [
        {"cohorts": title, **{name: tally(make, each) for name, make in makers.items()}}
        for title, each in cohorts.items()
    ]


if __name__ == "__main__":
    print(machine())
    show("Verdicts on bare matrices", pd.DataFrame(matrices()))
