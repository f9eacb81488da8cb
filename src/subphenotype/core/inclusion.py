"""Which patients have readings enough. Each function gives a sentence per patient, or ""."""

from typing import TYPE_CHECKING

import numpy as np

from subphenotype.core.arrays import BoolArray
from subphenotype.core.eligibility import LEAST_OBSERVED
from subphenotype.core.errors import listing

if TYPE_CHECKING:
    from subphenotype.core.trajectories import Trajectories


def exclusions(data: "Trajectories") -> np.ndarray:
    """The inclusion rule: every channel at least once, and enough complete sets."""
    plan = data.schema.preparation
    complete = np.bincount(data.owners[~np.isnan(data.values).any(axis=1)], minlength=len(data))
    lacking, least = _lacking(data), plan.min_complete
    reasons = _naming(data, lacking, "no reading of {}")
    few = (complete < least) & ~lacking.any(axis=1)
    reasons[few] = [f"too few complete sets: {c} of {least} needed" for c in complete[few]]
    when = " so far" if data.unfinished else " in the window" * bool(plan.window)
    reasons[data.lengths == 0] = f"no usable reading{when}"
    return reasons


def early_exclusions(data: "Trajectories") -> np.ndarray:
    """Before the window closes, a patient needs the share of channels that a table's row does."""
    lacking = _lacking(data)
    few = 1 - lacking.mean(axis=1) < LEAST_OBSERVED - 1e-9
    return _naming(data, lacking & few[:, None], "too few channels so far: no reading of {}")


def channels_awaited(data: "Trajectories") -> np.ndarray:
    """What the included patients lack, which is nothing once their records are finished."""
    lacking = _lacking(data) & (data.exclusions == "")[:, None]
    return _naming(data, lacking, "no reading yet of {}: placed on the other channels")


def _lacking(data: "Trajectories") -> BoolArray:
    """(patients, channels): whether it was never measured."""
    return np.isnan(data.extremes[0])


def _naming(data: "Trajectories", channels: BoolArray, sentence: str) -> np.ndarray:
    sentences, names = np.full(len(data), "", dtype=object), np.array(data.schema.names)
    rows = channels.any(axis=1)
    sentences[rows] = [sentence.format(listing(names[row])) for row in channels[rows]]
    return sentences
