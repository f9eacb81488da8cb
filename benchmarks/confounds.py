"""False alarms and power after residualising, and with trials nested in few subjects.

python benchmarks/confounds.py [--cohorts 40]
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from common import show
from joblib import Parallel, delayed

import subphenotype as sub
from subphenotype.preprocessing.residualize import residualised
from subphenotype.structure.copula_test import copula_test

FIRST_SEED = 5000
COLUMNS = 8
SHIFT = 1.5  # the SD of the sites' or subjects' offsets, in within-site SDs
DESIGNS = {"4 sites x 120": (4, 120), "12 subjects x 200": (12, 200), "30 subjects x 12": (30, 12)}
MARGINS = {
    "normal": lambda z, shift, rng: z + shift,
    "skewed, shift multiplies": lambda z, shift, rng: np.exp(0.7 * (z + shift)),
    "skewed, shift adds": lambda z, shift, rng: np.exp(0.7 * z) + shift + 8,
    "skewed, 15% missing": lambda z, shift, rng: np.where(
        rng.random(z.shape) < 0.15, np.nan, np.exp(0.7 * (z + shift))
    ),
}


def tested(design: str, margin: str, separation: float, seed: int) -> dict:
    units, each = DESIGNS[design]
    rng, unit = np.random.default_rng(seed), np.repeat(np.arange(units), each)
    frame = sub.datasets.without_subgroups("correlated", len(unit), COLUMNS, seed).frame
    z = ((frame - frame.mean()) / frame.std()).to_numpy()
    axis = np.linalg.cholesky(np.corrcoef(z.T)) @ np.linalg.qr(rng.normal(size=(COLUMNS, 1)))[0]
    z = z + separation * rng.choice([-0.5, 0.5], (len(unit), 1)) * axis.T
    values = MARGINS[margin](z, SHIFT * rng.normal(size=(units, COLUMNS))[unit], rng)
    frame = pd.DataFrame(values).add_prefix("x").assign(unit=unit)
    if "sites" in design:
        table = residualised(sub.Table(frame, site="unit", missing_codes="none"), ["unit"])
    else:
        table = sub.Table(frame, group="unit", missing_codes="none")
    found = copula_test(table, draws=39, seed=seed, jobs=1, power=False).significant
    groups = f"groups {separation:g} SD apart" if separation else "no groups"
    return {"design": design, "margins": margin, "truth": groups, "found": found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=40)
    count = parser.parse_args().cohorts
    cases = list(product(DESIGNS, MARGINS, (0, 5))) * count
    rows = Parallel(-1)(delayed(tested)(*case, FIRST_SEED + at) for at, case in enumerate(cases))
    table = pd.DataFrame(rows).pivot_table(
        "found", ["design", "margins"], "truth", "sum", sort=False
    )
    show(f"Cohorts that beat the copula test's null, of {count}", table.reset_index())


if __name__ == "__main__":
    main()
