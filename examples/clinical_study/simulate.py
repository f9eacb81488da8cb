"""Write the three cohorts of study.toml beside it.

One patient in three is inflamed. They die sooner, and the drug helps only them.
"""

from pathlib import Path

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)


def cohort(n, treated=0):
    inflamed = rng.random(n) < 1 / 3
    age = rng.normal(65, 12, n)
    hazard = 0.002 * np.exp(0.03 * (age - 65) + inflamed * (1.2 - 1.0 * treated))
    death, last_seen = rng.exponential(1 / hazard), rng.uniform(180, 365, n)
    return pd.DataFrame(
        {
            "patient": [f"P{number:04}" for number in range(n)],
            "age": age.round(),
            "crp": rng.lognormal(3 + 1.5 * inflamed, 0.5).round(1),
            "il6": rng.lognormal(3.5 + 2 * inflamed, 0.6).round(1),
            "albumin": rng.normal(36 - 8 * inflamed, 4).round(1),
            "bicarbonate": rng.normal(25 - 5 * inflamed, 3).round(1),
            "platelets": rng.normal(250 - 70 * inflamed, 50).round(),
            "days": np.ceil(np.minimum(death, last_seen)),
            "died": (death <= last_seen).astype(int),
        }
    )


here = Path(__file__).parent
cohort(500).to_csv(here / "simulated_derivation.csv", index=False)
cohort(400).to_csv(here / "simulated_north.csv", index=False)
treated = rng.integers(2, size=800)
trial = cohort(800, treated).assign(arm=np.where(treated, "drug", "placebo"))
trial.to_csv(here / "simulated_trial.csv", index=False)
