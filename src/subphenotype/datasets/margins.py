"""How a standard normal trait comes to be recorded in a column. Parameters are drawn at random."""

from collections.abc import Callable, Sequence
from itertools import cycle

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtri

from subphenotype.core.arrays import BoolArray, FloatArray

Margin = Callable[[FloatArray, Generator], np.ndarray]

LEVELS = np.array(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"), dtype=object)


def rounded(values: FloatArray, spread: float) -> FloatArray:
    """Round as an instrument would: to the power of ten that gives 10 to 100 steps per spread."""
    return np.round(values, 1 - int(np.floor(np.log10(spread))))


def measurement(trait: FloatArray, rng: Generator) -> FloatArray:
    """A symmetric quantity in units of its own, such as a blood pressure."""
    sd = 10 ** rng.uniform(-1, 1.5)
    return rounded(sd * (rng.uniform(5, 12) + trait), sd)


def concentration(trait: FloatArray, rng: Generator) -> FloatArray:
    """A log-normal laboratory value."""
    median = 10 ** rng.uniform(-0.5, 2)
    return rounded(median * np.exp(rng.uniform(0.4, 1.1) * trait), median)


def detectable(trait: FloatArray, rng: Generator) -> FloatArray:
    """A laboratory value that is recorded as 0 below a threshold."""
    return np.where(trait > ndtri(rng.uniform(0.2, 0.7)), concentration(trait, rng), 0.0)


def count(trait: FloatArray, rng: Generator) -> np.ndarray:
    """Negative binomial events, at a rate that rises with the trait."""
    shape = rng.uniform(1.5, 6)
    rate = np.exp(rng.uniform(0, 2.5) + rng.uniform(0.3, 0.8) * trait)
    return rng.poisson(rate * rng.gamma(shape, 1 / shape, len(trait)))


def rating(trait: FloatArray, rng: Generator, levels: int = 5) -> np.ndarray:
    """An answer from 1 to ``levels``, on an item that may be easy or hard to endorse."""
    cuts = np.cumsum(rng.uniform(2, 4.5, levels - 1) / (levels - 1))
    return np.searchsorted(cuts - cuts.mean() + rng.uniform(-0.8, 0.8), trait) + 1


def sign(trait: FloatArray, rng: Generator) -> np.ndarray:
    """A finding that is present (1) above a threshold."""
    return (trait > ndtri(rng.uniform(0.3, 0.85))).astype(np.int64)


def category(trait: FloatArray, rng: Generator) -> np.ndarray:
    """One of 3 to 5 named levels, each commonest in its own range of the trait."""
    levels = rng.integers(3, 6)
    pull = rng.permutation(np.linspace(-2, 2, levels))
    return choice(np.outer(trait, pull) - pull**2 / 4, rng)


def choice(utility: FloatArray, rng: Generator) -> np.ndarray:
    """Draw a named level from (patients, levels) multinomial logits."""
    return LEVELS[np.argmax(utility + rng.gumbel(size=utility.shape), axis=1)]


def happens(logit: FloatArray, rng: Generator) -> BoolArray:
    """Draw events with the given log odds."""
    return rng.random(logit.shape) < expit(logit)


def record(traits: FloatArray, margins: Sequence[Margin], rng: Generator) -> list[np.ndarray]:
    """One column per trait, with the margins taken in turn."""
    return [margin(trait, rng) for trait, margin in zip(traits.T, cycle(margins))]


def blank(column: np.ndarray, gaps: BoolArray) -> np.ndarray:
    """The column with NaN in its gaps."""
    return np.where(gaps, np.nan, column) if gaps.any() else column


def with_wild_rows(traits: FloatArray, share: float, rng: Generator) -> FloatArray:
    """Scatter a share of the patients 3 to 6 SD in every trait, each in their own direction."""
    rows = rng.choice(len(traits), int(np.ceil(share * len(traits))), replace=False)
    wild = traits.copy()
    wild[rows] += rng.uniform(3, 6, (len(rows), 1)) * rng.standard_normal(wild[rows].shape)
    return wild
