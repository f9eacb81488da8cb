"""Simulated clinical cohorts that are one population and are not Gaussian copulas.

No family has latent classes or a mixture: patients vary smoothly along continuous
traits. Each family draws its own parameters from ``rng``, so seeds differ in structure
as well as in patients. Tables have one row per patient; trajectories have one per visit.

These families were written without sight of the method that they test.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special, stats

# Name, typical value, typical relative spread, reported decimals.
_LABS: list[tuple[str, float, float, int]] = [
    ("creatinine", 85, 0.25, 0),
    ("urea", 6, 0.30, 1),
    ("alt", 28, 0.45, 0),
    ("ast", 26, 0.40, 0),
    ("ggt", 35, 0.55, 0),
    ("alp", 80, 0.28, 0),
    ("bilirubin", 11, 0.40, 1),
    ("crp", 6, 0.80, 1),
    ("ferritin", 140, 0.65, 0),
    ("ldh", 200, 0.22, 0),
    ("lactate", 1.4, 0.35, 1),
    ("glucose", 5.9, 0.18, 1),
    ("triglycerides", 1.5, 0.42, 2),
    ("urate", 320, 0.22, 0),
    ("neutrophils", 4.6, 0.33, 2),
    ("platelets", 250, 0.24, 0),
    ("fibrinogen", 3.3, 0.22, 2),
    ("d_dimer", 420, 0.65, 0),
]


def _width(rng: np.random.Generator, low: int = 6, high: int = 14) -> int:
    """Draw a number of columns, both limits included."""
    return int(rng.integers(low, high + 1))


def _standard(x: np.ndarray) -> np.ndarray:
    """Centre and scale each column."""
    return (x - x.mean(axis=0)) / x.std(axis=0)


def _softplus(x: np.ndarray, sharpness: float = 1.0) -> np.ndarray:
    """Return a smooth hinge at zero."""
    return np.logaddexp(0, sharpness * x) / sharpness


def _noisy(signal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add biological and assay noise, at a different level in each column."""
    noise = rng.uniform(0.35, 0.8, signal.shape[1])
    return _standard(signal) + noise * rng.normal(size=signal.shape)


def _panel(scores: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Report each column of scores as a positive, rounded laboratory value."""
    chosen = rng.choice(len(_LABS), scores.shape[1], replace=False)
    columns = {}
    for index, score in zip(chosen, _standard(scores).T, strict=True):
        name, typical, spread, decimals = _LABS[index]
        # Linear in the usual range and above it, easing towards zero below it.
        value = typical * _softplus(1 + spread * score, 3.0)
        columns[name] = np.maximum(value, 10.0**-decimals).round(decimals)
    return pd.DataFrame(columns)


def _yes(logit: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw yes/no answers, as 1/0, from log odds."""
    return (rng.random(logit.shape) < special.expit(logit)).astype(int)


def _grade(score: np.ndarray, levels: int, rng: np.random.Generator) -> np.ndarray:
    """Draw an ordinal grade, starting at zero, from a proportional odds model."""
    cuts = np.linspace(-1.5, 2.0, levels - 1) + rng.uniform(-0.3, 0.3, levels - 1)
    return np.digitize(score + rng.logistic(size=len(score)), cuts)


def cascade(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Markers rise in turn, each to a plateau, as severity increases."""
    p = _width(rng)
    severity = rng.normal(size=(n, 1))
    onset = np.linspace(-1.4, 1.6, p) + rng.normal(0, 0.15, p)
    signal = special.expit(rng.uniform(1.5, 3.0, p) * (severity - onset))
    return _panel(_noisy(signal, rng), rng)


def thresholds(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Two markers track severity and the rest move only beyond their own level of it."""
    p = _width(rng)
    severity = rng.normal(size=(n, 1))
    signal = np.maximum(severity - rng.uniform(-0.6, 1.2, p), 0)
    signal[:, :2] = severity
    return _panel(_noisy(signal, rng), rng)


def u_shapes(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Some markers follow a trait and others are raised at both of its extremes."""
    p = _width(rng)
    trait = rng.normal(size=(n, 1))
    signal = np.hypot(trait - rng.uniform(-0.6, 0.6, p), 0.5) ** rng.uniform(1, 2, p)
    straight = _width(rng, 2, p - 3)
    signal[:, :straight] = trait * rng.choice([-1, 1], straight)
    return _panel(_noisy(signal, rng), rng)


def interactions(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Markers depend on two traits and on their product."""
    p = _width(rng, 7, 16)
    first, second = rng.normal(size=(2, n, 1))
    angle = rng.uniform(0, np.pi / 2, p)
    product = rng.uniform(0.4, 1.0, p) * rng.choice([-1, 1], p, p=[0.3, 0.7])
    product[:2] = 0
    signal = np.cos(angle) * first + np.sin(angle) * second + product * first * second
    return _panel(_noisy(signal, rng), rng)


def uniform_age(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Age is evenly spread and markers drift with it at steady or changing rates."""
    p = _width(rng, 5, 12)
    youngest, oldest = rng.uniform(18, 40), rng.uniform(75, 92)
    position = rng.random((n, 1))
    signal = position ** rng.uniform(0.8, 2.0, p) * rng.choice([-1, 1], p, p=[0.3, 0.7])
    table = _panel(_noisy(signal, rng), rng)
    table.insert(0, "age", (youngest + (oldest - youngest) * position[:, 0]).round())
    return table


def skewed_burden(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Markers follow a disease burden that is low in most and has a long upper tail."""
    p = _width(rng)
    burden = rng.gamma(rng.uniform(1.1, 3.0), size=(n, 1))
    signal = burden * rng.choice([-1, 1], p, p=[0.2, 0.8])
    return _panel(_noisy(signal, rng), rng)


def tail_dependence(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Markers are loosely related when low and extreme together when high."""
    p = _width(rng, 5, 12)
    theta = rng.uniform(0.7, 2.2)
    reserve = rng.gamma(1 / theta, size=(n, 1))
    # A survival Clayton copula, blurred by assay error.
    upper = (1 + rng.exponential(size=(n, p)) / reserve) ** (-1 / theta)
    scores = stats.norm.isf(np.clip(upper, 1e-9, 1 - 1e-9))
    return _panel(scores + rng.normal(0, rng.uniform(0.1, 0.3, p), (n, p)), rng)


def skipped_questions(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Follow-up items of a questionnaire are blank unless their stem item is yes."""
    symptoms = ["pain", "cough", "fatigue", "nausea", "dizziness", "wheeze"]
    burden = rng.normal(size=n)
    columns = {}
    for symptom in rng.choice(symptoms, _width(rng, 3, 4), replace=False):
        level = rng.uniform(0.8, 1.6) * burden + rng.normal(0, 0.6, n)
        stem = _yes(level + rng.uniform(-0.6, 0.8), rng)
        columns[f"{symptom}_any"] = stem
        for item in ["frequency", "intensity", "bother"][: _width(rng, 1, 3)]:
            answer = 1 + _grade(level - 0.4, _width(rng, 4, 5), rng)
            columns[f"{symptom}_{item}"] = np.where(stem == 1, answer, np.nan)
    for item in ["activity_limit", "sleep_trouble", "worry"]:
        columns[item] = _grade(rng.uniform(0.8, 1.8) * burden, 5, rng)
    return pd.DataFrame(columns)


def entry_rule(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Only patients with two or more of the listed diagnoses are enrolled."""
    names = [
        "hypertension",
        "diabetes",
        "asthma",
        "arthritis",
        "depression",
        "angina",
        "kidney_disease",
        "hypothyroidism",
        "osteoporosis",
        "reflux",
    ]
    p = _width(rng, 6, 10)
    loading, intercept = rng.uniform(0.4, 1.2, p), rng.uniform(-2.0, -0.6, p)
    frailty, diagnoses = np.empty((0, 1)), np.empty((0, p), dtype=int)
    while len(frailty) < n:
        screened = rng.normal(size=(2 * n, 1))
        found = _yes(intercept + loading * screened, rng)
        eligible = found.sum(axis=1) >= 2
        frailty = np.vstack([frailty, screened[eligible]])
        diagnoses = np.vstack([diagnoses, found[eligible]])
    frailty = frailty[:n]
    table = pd.DataFrame(diagnoses[:n], columns=rng.choice(names, p, replace=False))
    table["age"] = (62 + 6 * frailty[:, 0] + rng.normal(0, 8, n)).round()
    labs = _width(rng, 2, 4)
    scores = rng.uniform(0.4, 1.0, labs) * frailty + rng.normal(size=(n, labs))
    return table.join(_panel(scores, rng))


def censored_assays(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Cytokines saturate with inflammation and are reported at their assay limits."""
    names = ["il1b", "il2", "il4", "il6", "il8", "il10", "il17", "tnf", "ifng", "mcp1"]
    p = _width(rng, 6, 10)
    inflammation = rng.normal(size=(n, 1))
    signal = np.tanh(rng.uniform(0.3, 0.8, p) * (inflammation - rng.uniform(-1, 1.5, p)))
    scores = _noisy(signal, rng)
    columns = {}
    for name, score in zip(rng.choice(names, p, replace=False), scores.T, strict=True):
        value = np.exp(rng.uniform(1, 4) + rng.uniform(0.6, 1.1) * score)
        low, high = np.quantile(value, [rng.uniform(0.05, 0.5), rng.uniform(0.9, 1)])
        columns[name] = np.clip(value, low, high).round(2)
    return pd.DataFrame(columns)


def mixed_table(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Labs, yes/no items, grades, counts and a nominal column, with missing values."""
    severity, frailty = rng.normal(size=(2, n))
    p = _width(rng, 4, 8)
    signal = _softplus(severity[:, None] - rng.uniform(-1.5, 1, p), 2.0)
    table = _panel(_noisy(signal + rng.uniform(0, 0.5, p) * frailty[:, None], rng), rng)
    for name in ["smoker", "oedema", "anticoagulant"]:
        a, b = rng.uniform(0.2, 1.1, 2)
        table[name] = _yes(rng.uniform(-1.4, 0) + a * severity + b * frailty, rng)
    table["dyspnoea_grade"] = _grade(rng.uniform(0.8, 1.6) * severity, 5, rng)
    table["mobility_grade"] = _grade(frailty + 0.4 * severity * frailty, 4, rng)
    for name, trait in [("medications", frailty), ("clinic_visits", severity)]:
        mean = rng.uniform(1.5, 5) * np.exp(rng.uniform(0.2, 0.5) * trait)
        table[name] = rng.poisson(mean * rng.gamma(6, 1 / 6, n))
    utility = severity[:, None] * rng.normal(0, 0.6, 4) + rng.gumbel(size=(n, 4))
    sources = np.array(["primary_care", "emergency", "specialist", "self"])
    table["referral"] = sources[utility.argmax(axis=1)]
    for name in rng.choice(list(table.columns), table.shape[1] // 2, replace=False):
        # Milder patients are investigated less fully.
        missing = _yes(rng.uniform(-3.2, -1.4) - rng.uniform(0, 0.7) * severity, rng)
        table[name] = table[name].mask(missing == 1)
    return table


def heteroscedastic(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Markers rise with severity and scatter more widely as it increases."""
    p = _width(rng)
    severity = rng.normal(size=(n, 1))
    scatter = rng.uniform(0.4, 0.8, p) * np.exp(rng.uniform(0.2, 0.55, p) * severity)
    return _panel(rng.uniform(0.4, 1.1, p) * severity + rng.normal(0, scatter), rng)


def two_trait_nonlinear(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Markers saturate, bend, peak or accelerate along blends of two related traits."""
    p = _width(rng, 8, 18)
    first, other = rng.normal(size=(2, n))
    second = other + rng.uniform(0.1, 0.5) * first + rng.uniform(0, 0.25) * first**2
    second = _standard(second)
    shapes: list[Callable[[np.ndarray], np.ndarray]] = [
        lambda x: np.tanh(0.8 * x),
        lambda x: _softplus(x, 3.0),
        lambda x: np.exp(-(x**2) / 4),
        lambda x: np.exp(0.4 * x),
    ]
    signal = np.empty((n, p))
    for j in range(p):
        angle = rng.uniform(-0.4, np.pi / 2 + 0.4)
        blend = np.cos(angle) * first + np.sin(angle) * second
        signal[:, j] = shapes[j % len(shapes)](blend - rng.uniform(-0.8, 0.8))
    return _panel(_noisy(signal, rng), rng)


def curved_trajectories(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Lung function declines along a curve whose level, timing and depth vary smoothly."""
    years = rng.uniform(4, 10)
    visits = 3 + rng.poisson(rng.uniform(2, 6), n)
    patient = np.repeat(np.arange(n), visits)
    times = []
    for count in visits:
        gaps = 0.05 + rng.gamma(3, years / (3 * visits.mean()), count - 1)
        times.append(np.concatenate([[0.0], gaps.cumsum()]))
    time = np.concatenate(times).round(2)
    level, timing, pace, extent, offset = rng.normal(size=(5, n))[:, patient]
    midpoint = years * (rng.uniform(0.35, 0.6) + rng.uniform(0.1, 0.2) * timing)
    rate = rng.uniform(4, 8) / years * np.exp(0.25 * pace)
    depth = rng.uniform(0.25, 0.5) * np.exp(rng.uniform(0.2, 0.45) * extent - 0.1 * level)
    loss = depth * special.expit(rate * (time - midpoint))
    fvc = 88 * np.exp(rng.uniform(0.08, 0.15) * level - loss)
    fvc += rng.normal(0, rng.uniform(1.5, 4), len(time))
    table = pd.DataFrame({"patient": patient + 1, "time": time, "fvc": fvc.round(1)})
    if rng.random() < 0.5:
        noise = rng.normal(0, rng.uniform(0.1, 0.25), len(time))
        table["kl6"] = (500 * np.exp(0.3 * offset + np.sqrt(loss) + noise)).round()
    return table


TABLES: dict[str, Callable[[int, np.random.Generator], pd.DataFrame]] = {
    "cascade": cascade,
    "thresholds": thresholds,
    "u_shapes": u_shapes,
    "interactions": interactions,
    "uniform_age": uniform_age,
    "skewed_burden": skewed_burden,
    "tail_dependence": tail_dependence,
    "skipped_questions": skipped_questions,
    "entry_rule": entry_rule,
    "censored_assays": censored_assays,
    "mixed_table": mixed_table,
    "heteroscedastic": heteroscedastic,
    "two_trait_nonlinear": two_trait_nonlinear,
}

TRAJECTORIES: dict[str, Callable[[int, np.random.Generator], pd.DataFrame]] = {
    "curved_trajectories": curved_trajectories,
}
