"""Our own small numerics beside the libraries that could replace them, in CPU time.

Code of ours is kept only while it is at least twice as fast, counting the library's import.
"""

import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import stats
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn import decomposition, linear_model, metrics, svm
from threadpoolctl import threadpool_limits

from subphenotype.analysis.classifier import Fold
from subphenotype.cluster.tree import Tree
from subphenotype.data.table import Table
from subphenotype.metrics import agreement, validity
from subphenotype.preprocessing.axes import spectrum
from subphenotype.preprocessing.imputation.regression import BlockGaussian
from subphenotype.stats import group_tests as association
from subphenotype.stats import regression as glm
from subphenotype.stats.group_tests import Moments, fisher_test
from subphenotype.stats.multiplicity import benjamini_hochberg
from subphenotype.stats.regression import Multinomial

# The job, the library's module, our call and the library's.
Comparison = tuple[str, str, Callable[[], object], Callable[[], object]]

K = 3


def libraries(seed: int) -> Iterator[dict]:
    """The ratio leaves out the library's import, which a command would pay once."""
    for comparisons in (classifier, linkage, regressions, group_tests, indices, preparation):
        for job, module, ours, theirs in comparisons(np.random.default_rng(seed)):
            with threadpool_limits(1):
                own, other = cpu_seconds(ours), cpu_seconds(theirs)
            times = {"library ms": 1000 * other, "our ms": 1000 * own, "ratio": other / own}
            yield {"job": job, "library": module, **times, "import ms": 1000 * import_time(module)}


def cpu_seconds(call: Callable[[], object]) -> float:
    """The best of three, or of more for a quick call. The first call may compile."""
    timer = timeit.Timer(call, timer=time.process_time)
    first = timer.timeit(1)
    return min(timer.repeat(2 if first > 0.1 else 10, 1))


@cache
def import_time(module: str) -> float:
    """In a new process that has loaded what `discover` loads anyway."""
    script = (
        "import time, numba, pandas, scipy.optimize, scipy.special\n"
        f"start = time.process_time()\nimport {module}\nprint(time.process_time() - start)"
    )
    return float(subprocess.check_output([sys.executable, "-c", script]))


def cohort(rng: np.random.Generator, n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    labels = rng.integers(K, size=n)
    return rng.normal(size=(n, p)) + 2 * rng.normal(size=(K, p))[labels] / np.sqrt(p), labels


def classifier(rng: np.random.Generator) -> Iterator[Comparison]:
    def library(fold: Fold, labelings: np.ndarray) -> list[np.ndarray]:
        kept = np.delete(np.arange(len(fold.gram)), fold.held)
        gram, new = (fold.gram[np.ix_(rows, kept)].astype(float) for rows in (kept, fold.held))
        machine = svm.SVC(kernel="precomputed", class_weight="balanced", tol=0.03)
        return [machine.fit(gram, labels[kept]).predict(new) for labels in labelings]

    for n, shuffles in ((300, 100), (2000, 0)):
        values, labels = cohort(rng, n, 30)
        fold = Fold.of(Table(pd.DataFrame(values).add_prefix("x")), np.arange(n) % 10 == 0)
        labelings = np.array([labels, *(rng.permutation(labels) for _ in range(shuffles))])
        job = f"SVM, a fold of {n:,}, {shuffles} permutations"
        yield (
            job,
            "sklearn.svm",
            partial(fold.predict, labelings),
            partial(library, fold, labelings),
        )


def linkage(rng: np.random.Generator) -> Iterator[Comparison]:
    def ours(square: np.ndarray, method: str) -> Tree:
        return Tree.merged(square.copy(), method)

    for n in (100, 800, 4000):
        condensed = pdist(cohort(rng, n, 12)[0])
        square = squareform(condensed.astype(np.float32))
        for method in ("ward", "average", "complete", "single"):
            calls = partial(ours, square, method), partial(hierarchy.linkage, condensed, method)
            yield f"Linkage, {method}, {n:,}", "scipy.cluster.hierarchy", *calls


def regressions(rng: np.random.Generator) -> Iterator[Comparison]:
    from statsmodels.discrete.discrete_model import Logit
    from statsmodels.regression.linear_model import OLS

    def library(model: type, terms: np.ndarray, values: np.ndarray, **options: int) -> np.ndarray:
        design = np.column_stack([np.ones(len(terms)), terms])
        return model(values, design).fit(**options).cov_params()

    for n in (500, 100_000):
        terms, labels = cohort(rng, n, 8)
        event, measured = (labels == 0).astype(float), labels + rng.normal(size=n)
        ours = partial(glm.regress, glm.binomial, terms, event)
        theirs = partial(library, Logit, terms, event, disp=0)
        yield f"Logistic regression, {n:,} x 8", Logit.__module__, ours, theirs
        ours = partial(glm.regress, glm.gaussian, terms, measured)
        theirs = partial(library, OLS, terms, measured)
        yield f"Linear regression, {n:,} x 8", OLS.__module__, ours, theirs
    for n in (500, 5000):
        terms, labels = cohort(rng, n, 6)
        ours = partial(Multinomial.fit, terms.T, labels, K, 0.1)
        theirs = partial(linear_model.LogisticRegression(C=10).fit, terms, labels)
        yield f"Multinomial regression, {n:,} x 6", "sklearn.linear_model", ours, theirs


def group_tests(rng: np.random.Generator) -> Iterator[Comparison]:
    def split(values: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
        return [values[labels == k] for k in range(K)]

    def kruskal(values: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
        ranks = pd.DataFrame(values).rank().to_numpy()
        return association.kruskal_wallis(Moments.of(split(ranks, labels)))

    def anova(groups: list[np.ndarray]) -> pd.DataFrame:
        return association.anova(Moments.of(groups))

    def chi_square(tables: np.ndarray) -> list:
        return [stats.chi2_contingency(table, correction=False) for table in tables]

    for n, p in ((500, 30), (20_000, 30), (300, 2000)):
        values, labels = cohort(rng, n, p)
        values[rng.random(values.shape) < 0.05] = np.nan
        theirs = partial(stats.kruskal, *split(values, labels), nan_policy="omit")
        yield (
            f"Kruskal-Wallis, {n:,} x {p:,}",
            "scipy.stats",
            partial(kruskal, values, labels),
            theirs,
        )
    for n in (500, 100_000):
        groups = split(*cohort(rng, n, 1))
        theirs = partial(stats.f_oneway, *groups)
        yield f"ANOVA, {n:,} x 1", "scipy.stats", partial(anova, groups), theirs
    for count in (1, 30):
        tables = rng.integers(20, 60, size=(count, K, 4))
        ours = partial(association.independence, tables, 0)
        yield f"Chi-square, {count} of 3 x 4", "scipy.stats", ours, partial(chi_square, tables)
    for table in ([[3, 60], [1, 90]], [[3, 60, 9], [1, 90, 2], [0, 40, 5]]):
        ours = partial(fisher_test, np.array(table), 5_000_000, 0)
        job = f"Fisher's test, {len(table)} x {len(table)}"
        yield job, "scipy.stats", ours, partial(stats.fisher_exact, table)
    for n in (30, 20_000):
        p_values = pd.Series(rng.random(n))
        calls = (partial(f, p_values) for f in (benjamini_hochberg, stats.false_discovery_control))
        yield f"Benjamini-Hochberg, {n:,}", "scipy.stats", *calls


def indices(rng: np.random.Generator) -> Iterator[Comparison]:
    def library(values: np.ndarray, labels: np.ndarray) -> list[float]:
        return [
            metrics.silhouette_score(values, labels, sample_size=validity.PAIRWISE_SAMPLE),
            metrics.calinski_harabasz_score(values, labels),
            metrics.davies_bouldin_score(values, labels),
        ]

    for n in (500, 100_000):
        values, labels = cohort(rng, n, 30)
        pair = labels + 1, rng.permutation(labels) + 1
        calls = (partial(f, *pair) for f in (agreement.adjusted_rand, metrics.adjusted_rand_score))
        yield f"Adjusted Rand index, {n:,}", "sklearn.metrics", *calls
        calls = (partial(f, values, labels + 1) for f in (validity.centroid_indices, library))
        yield f"Validity indices, {n:,} x 30", "sklearn.metrics", *calls


def preparation(rng: np.random.Generator) -> Iterator[Comparison]:
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    def filled(values: np.ndarray) -> np.ndarray:
        return BlockGaussian.fit(values).conditional_means(values)

    for n, p in ((500, 30), (5000, 30), (300, 2000)):
        values = cohort(rng, n, p)[0]
        calls = (partial(f, values) for f in (spectrum, decomposition.PCA().fit_transform))
        yield f"Principal components, {n:,} x {p:,}", "sklearn.decomposition", *calls
    for n in (500, 5000):
        values = cohort(rng, n, 30)[0]
        values[rng.random(values.shape) < 0.1] = np.nan
        calls = (partial(f, values) for f in (filled, IterativeImputer().fit_transform))
        yield f"Imputation by regression, {n:,} x 30", "sklearn.impute", *calls
