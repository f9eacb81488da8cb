"""Retrace Dastgheyb's phenotyping vignette: explore, fit, resample and project each pipeline.

    python examples/vignette.py [SIMULATED_PHENOTYPES.csv] [--out FOLDER]

The file is SciDataReportR's SimulatedPhenotypeData. Without it, a cohort of the same shape is
simulated. With --out, every table and figure is saved, in a folder per method.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import subphenotype as sub
from subphenotype.metrics.agreement import adjusted_rand

KS = range(2, 11)
# Per method: its features, the settings to explore, and those that the vignette settles on.
MIXTURES = {"k": KS, "covariance": "EEI"}, {"k": 4, "covariance": "EEI"}
PIPELINES = {
    "gmm": ("Var*", *MIXTURES),
    "kmeans": ("Var*", {"k": KS}, {"k": 4}),
    "pca-gmm": ("Var*", *MIXTURES),
    "pca-kmeans": ("Var*", {"k": KS}, {"k": 4}),
    "hdbscan": ("Density*", {"min_points": [6, 10, 14], "epsilon": [0, 0.05]}, {"epsilon": 0.05}),
    "som-gmm": ("Var*", {"k": KS, "covariance": ["EEI", "EEE"]}, {"k": 4, "covariance": "EEE"}),
    "som-hdbscan": ("Var*", {"min_points": [2, 3, 4]}, {"min_points": 2}),
    "gower-pam": ("Var*,CatVar*", {"k": KS}, {"k": 4}),
    "lca": ("CatVar*", {"k": KS}, {"k": 4}),
    "mca-gmm": ("CatVar*", *MIXTURES),
}


def simulate(n: int = 480) -> pd.DataFrame:
    """Four groups in 12 measurements and 3 items; apart from them, two dense groups in noise."""
    rng = np.random.default_rng(0)
    group, density = np.arange(n) % 4, rng.choice(3, n, p=[0.2, 0.4, 0.4])
    axes = 4 * np.array([[1, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 1]])[group]
    measures = np.repeat(axes + rng.normal(0, 0.6, (n, 4)), 3, axis=1) + rng.normal(0, 0.5, (n, 12))
    answers = np.where(rng.random((n, 3)) < 0.97, group[:, None], rng.integers(4, size=(n, 3)))
    dense = rng.normal(np.array([0, -2, 2])[density], np.array([0, 0.3, 0.6])[density], (2, n))
    x, y = np.where(density > 0, dense, rng.uniform(-6, 6, (2, n)))
    frame = pd.DataFrame(
        {
            "ParticipantID": [f"SIM{i + 1:03}" for i in range(n)],
            "Cohort": np.where(np.arange(n) < 2 * n / 3, "Training", "Projection"),
            "TruthCluster": [f"Cluster {g + 1}" for g in group],
            "TruthDensityGroup": np.array(["Noise", "DenseA", "DenseB"])[density],
            **{f"Var{j + 1}": measures[:, j] for j in range(12)},
            **{f"CatVar{j + 1}": np.array(list("ABCD"))[answers[:, j]] for j in range(3)},
            "DensityX": x,
            "DensityY": y,
        }
    )
    frame.loc[n - 5 :, "Var12"] = np.nan
    return frame


def retrace(name: str, frame: pd.DataFrame, repeats: int, out: Path | None) -> dict[str, object]:
    """Run one pipeline from end to end, and return its row of the final table."""
    features, grid, final = PIPELINES[name]
    training, projection = (frame[frame["Cohort"] == c] for c in ("Training", "Projection"))
    cohort = sub.Table(training, id="ParticipantID", features=features)

    exploration = sub.explore(sub.method(name), cohort, repeats=repeats, **grid)
    model = sub.method(name, **final).fit(cohort)
    stability = sub.stability(model, cohort, repeats=repeats)
    assignment = model.assign(projection)

    print(f"\n== {name} ==\n{exploration}\n\n{model}")
    print(stability.headline(), assignment.headline(), sep="\n")
    if out:
        results = {"explore": exploration, "stability": stability, "projection": assignment}
        save(out / name, model, results)

    # The truth is used only now, to score what was found without it.
    truth = "TruthDensityGroup" if features == "Density*" else "TruthCluster"
    return {
        "method": name,
        "k": model.k,
        "reproducibility": stability.reproducibility,
        "training_ari": adjusted_rand(pd.factorize(training[truth])[0], model.labels),
        "projection_ari": adjusted_rand(pd.factorize(projection[truth])[0], assignment.labels),
    }


def save(folder: Path, model: sub.Model, results: dict) -> None:
    """Write the model, and the tables and figures of each step."""
    folder.mkdir(parents=True, exist_ok=True)
    model.save(folder / "model.zip")
    for step, result in results.items():
        for title, table in result.tables().items():
            table.to_csv(folder / f"{step}-{title}.csv", index=False)
    for step, result in {"model": model, **results}.items():
        for title, figure in result.plot().items():
            figure.savefig(folder / f"{step}-{title}.svg")


def main(arguments: list[str] | None = None) -> pd.DataFrame:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path, help="the vignette's CSV file")
    parser.add_argument("--out", type=Path, help="folder for tables and figures")
    parser.add_argument("--repeats", type=int, default=30, help="subsamples for stability")
    parser.add_argument("--method", nargs="+", choices=PIPELINES, default=list(PIPELINES))
    options = parser.parse_args(arguments)
    frame = pd.read_csv(options.data) if options.data else simulate()
    table = pd.DataFrame(retrace(n, frame, options.repeats, options.out) for n in options.method)
    print(f"\n{table.round(3).to_string(index=False)}")
    return table


if __name__ == "__main__":
    main()
