"""Time beside the fastest peers, with the quality of each answer."""

from functools import partial

import numpy as np
import pandas as pd
from peers import in_r, row, timed, warmed
from scipy.spatial.distance import cdist
from sklearn import cluster, decomposition, mixture
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import subphenotype as sub
from subphenotype.core.executor import run
from subphenotype.datasets import latent_classes, with_subgroups

NUMERIC = with_subgroups(2000, 12, k=4, separation=4, elongation=2, seed=71)
ITEMS = latent_classes(2000, 12, k=4, levels=3, fidelity=0.7, seed=72)


def likelihoods(ours: np.ndarray, theirs: np.ndarray) -> str:
    gain = (ours - theirs)[~np.isnan(theirs)]
    return (
        f"log-likelihood equal or better in {np.sum(gain > -0.01)} of {len(gain)}; "
        f"mean {gain.mean():+.1f}, worst {gain.min():+.2f}"
    )


def kmeans() -> list[dict]:
    x = NUMERIC.frame.to_numpy(float)

    def loop(starts: int) -> float:
        rng = np.random.default_rng(0)

        def labels(rows: np.ndarray) -> np.ndarray:
            steps = make_pipeline(
                StandardScaler(), cluster.KMeans(4, n_init=starts, random_state=0)
            )
            return steps.fit(x[rows]).predict(x)

        reference = labels(np.arange(len(x)))
        refits = (labels(rng.permutation(len(x))[:1600]) for _ in range(100))
        return np.mean([adjusted_rand_score(reference, refit) for refit in refits])

    rows = []
    for starts in (10, 1):
        method = sub.method("kmeans", k=4, starts=starts)
        ours = warmed(lambda: sub.stability(method, NUMERIC.frame).ari)  # noqa: B023
        theirs = warmed(partial(loop, starts))
        job = f"k-means stability, 100 refits, `starts={starts}`, 2,000 x 12"
        rows.append(row(job, "scikit-learn", ours, theirs, f"ARI {ours[1]:.3f} v {theirs[1]:.3f}"))
    return rows


def pam() -> list[dict]:
    import kmedoids

    x = StandardScaler().fit_transform(NUMERIC.frame)
    square, rng = cdist(x, x), np.random.default_rng(0)
    samples = [np.sort(rng.permutation(2000)[:1600]) for _ in range(10)]
    pairs = sub.Pairwise(square)

    def our_costs(rows: np.ndarray) -> list[float]:
        part = pairs.take(rows)
        return [sub.PAM(k).learn(part, 0).place(part).distance.sum() for k in range(2, 7)]

    def their_costs(cores: int, matrix: np.ndarray) -> list[list[float]]:
        parts = (matrix[np.ix_(rows, rows)] for rows in samples)
        fit = partial(kmedoids.fasterpam, random_state=0, n_cpu=cores)
        return [[fit(part, k).loss for k in range(2, 7)] for part in parts]

    ours = warmed(lambda: run(our_costs, samples, jobs=None, title=""))
    settings = [(cores, square.astype(kind)) for cores in (1, 2) for kind in ("f4", "f8")]
    theirs = min((timed(partial(their_costs, *s)) for s in settings), key=lambda t: t[0])
    quality = f"cost {ours[1].sum() / theirs[1].sum():.4f} of the peer's"
    return [row("PAM, 10 subsamples of 2,000, k 2-6", "kmedoids FasterPAM", ours, theirs, quality)]


def mixtures() -> list[dict]:
    frame, ks = NUMERIC.frame, range(2, 11)
    x = ((frame - frame.mean()) / frame.std()).to_numpy()

    def explored(**settings: float) -> pd.Series:
        method = sub.method("gmm", **settings)
        table = sub.explore(method, frame, covariance=["VVI", "EEE", "VVV"], k=ks, repeats=0).table
        return table.loc[table["k"] > 1, "log_likelihood"]

    def in_sklearn(starts: int) -> list[float]:
        fit = partial(mixture.GaussianMixture, n_init=starts, random_state=0)
        forms = ("diag", "tied", "full")
        return [len(x) * fit(k, covariance_type=f).fit(x).score(x) for f in forms for k in ks]

    ours, starts = warmed(explored), sub.GaussianMixture().starts
    job = "Gaussian mixtures, 2,000 x 12, k 2-10, three covariances"
    cases = [
        (job, "mclust", ours, in_r("mclust-grid", frame)),
        (
            job,
            f"scikit-learn, {starts} starts as ours",
            ours,
            timed(partial(in_sklearn, starts)),
        ),
        (job, "scikit-learn, one start", ours, once := timed(partial(in_sklearn, 1))),
        (
            f"{job}, `starts=1`, `tolerance=0.001`",
            "scikit-learn, one start",
            timed(partial(explored, starts=1, tolerance=1e-3)),
            once,
        ),
    ]
    return [row(*case, likelihoods(case[2][1], case[3][1])) for case in cases]


def classes() -> list[dict]:
    from stepmix import StepMix

    frame, ks = ITEMS.frame, range(2, 7)
    codes = frame.apply(lambda column: pd.factorize(column)[0]).to_numpy()

    def explored() -> pd.Series:
        table = sub.explore(sub.method("lca", starts=10), frame, k=ks, repeats=0).table
        return table.loc[table["k"] > 1, "log_likelihood"]

    def in_stepmix() -> list[float]:
        fit = partial(StepMix, measurement="categorical", n_init=10, random_state=0, progress_bar=0)
        return [len(codes) * fit(k).fit(codes).score(codes) for k in ks]

    ours, job = warmed(explored), "Latent classes, 2,000 x 12, k 2-6, 10 starts"
    peers = {"poLCA": in_r("polca-grid", frame), "StepMix": timed(in_stepmix)}
    return [row(job, name, ours, t, likelihoods(ours[1], t[1])) for name, t in peers.items()]


def pipelines() -> list[dict]:
    """One fit with k = 4, from a DataFrame; ours includes reading it, and the model's metrics."""
    scaled = partial(make_pipeline, StandardScaler())
    reduced = partial(scaled, decomposition.PCA(0.85, whiten=True))
    centres, diagonal = (
        cluster.KMeans(4, n_init=10),
        mixture.GaussianMixture(4, covariance_type="diag"),
    )
    in_python = {
        "kmeans": scaled(centres),
        "pca-kmeans": reduced(centres),
        "gmm": scaled(diagonal),
        "pca-gmm": reduced(diagonal),
        "hdbscan": scaled(cluster.HDBSCAN(10, copy=True)),
    }
    rows = []
    for n in (500, 20_000):
        numeric = with_subgroups(n, 12, k=4, separation=7, seed=73)
        mixed = with_subgroups(n, 12, k=4, separation=7, mixed=True, seed=74)
        items = latent_classes(n, 12, k=4, levels=3, seed=75)
        cohorts = {"famd-kmeans": mixed, "gower-pam": mixed, "lca": items, "mca-gmm": items}
        for name in PIPELINES:
            cohort, method = cohorts.get(name, numeric), sub.method(name)
            wanted = {"k": 4, "covariance": "EEI"} | ({"starts": 10} if name == "lca" else {})
            method = method.with_settings(
                **{s: v for s, v in wanted.items() if s in method.settings}
            )
            ours = warmed(lambda: method.fit(cohort.frame).labels)  # noqa: B023
            peers = {"R": in_r(name, cohort.frame)}
            if name in in_python:
                peers["scikit-learn"] = warmed(partial(in_python[name].fit_predict, cohort.frame))
            peer = min(peers, key=lambda name: peers[name][0])
            aris = [
                adjusted_rand_score(cohort.labels, t[1].astype(int)) for t in (ours, peers[peer])
            ]
            quality = "ARI {:.2f} v {:.2f}".format(*aris)
            rows.append(row(f"`{name}`, {n:,} x 12", peer, ours, peers[peer], quality))
    return rows


PIPELINES = [
    *("kmeans", "pca-kmeans", "famd-kmeans", "gmm", "pca-gmm", "mca-gmm", "som-gmm", "lca"),
    *("gower-pam", "hdbscan", "som-hdbscan"),
]
