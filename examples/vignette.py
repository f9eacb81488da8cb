"""Dastgheyb's phenotyping vignette: explore, fit, resample and project with ten pipelines."""

import numpy as np
import pandas as pd

import subphenotype as sub

KS = range(2, 7)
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

# Four groups in 12 measurements and 3 items; apart from them, two dense groups in noise.
n, rng = 480, np.random.default_rng(0)
group, density = np.arange(n) % 4, rng.choice(3, n, p=[0.2, 0.4, 0.4])
axes = 4 * np.array([[1, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 1]])[group]
measures = np.repeat(axes + rng.normal(0, 0.6, (n, 4)), 3, axis=1) + rng.normal(0, 0.5, (n, 12))
answers = np.where(rng.random((n, 3)) < 0.97, group[:, None], rng.integers(4, size=(n, 3)))
dense = rng.normal(np.array([0, -2, 2])[density], np.array([0, 0.3, 0.6])[density], (2, n))
x, y = np.where(density > 0, dense, rng.uniform(-6, 6, (2, n)))
frame = pd.DataFrame(
    {f"Var{j + 1}": measures[:, j] for j in range(12)}
    | {f"CatVar{j + 1}": np.array(list("ABCD"))[answers[:, j]] for j in range(3)}
    | {"DensityX": x, "DensityY": y}
)
training, projection = frame[:320], frame[320:]
training.to_csv("simulated_training.csv", index=False)
projection.to_csv("simulated_projection.csv", index=False)

rows = []
for name, (features, grid, final) in PIPELINES.items():
    cohort = sub.Table(training, features=features)
    print(f"{name}: {sub.explore(sub.method(name), cohort, repeats=5, **grid).headline()}")
    model = sub.method(name, **final).fit(cohort)
    stability = sub.stability(model, cohort, repeats=10)
    placed = model.assign(projection)
    truth = density if features == "Density*" else group
    recovered = sub.agreement(placed.labels, truth[320:]).ari
    rows.append((name, model.k, stability.reproducibility, recovered))

table = pd.DataFrame(rows, columns=["method", "k", "reproducibility", "projection_ari"])
print(table.round(2))
