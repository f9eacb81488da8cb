"""Records given as a patients x steps x channels array."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.core.channels import Channels, Preparation, viewing_steps
from subphenotype.core.errors import InputError, require
from subphenotype.core.schema import Column


def in_long_form(
    values: ArrayLike, times: ArrayLike | None, channels: Sequence[str] | None
) -> tuple[np.ndarray, IntArray, FloatArray, FloatArray, Channels]:
    """The ids, then each observation's patient, time and values, then their schema."""
    dense = _dense(values)
    n, steps, width = dense.shape
    names = [f"x{j + 1}" for j in range(width)] if channels is None else [*map(str, channels)]
    require(len(names) == len(set(names)) == width, f"channels needs {width} distinct names.")
    at = np.arange(steps, dtype=float) if times is None else np.array(times, float)
    require(at.shape in ((steps,), (n, steps)), f"times needs {steps} values, one per step.")
    seen = ~np.isnan(dense).all(axis=2)
    every = np.broadcast_to(at, (n, steps))[seen]
    require(np.isfinite(every).all(), "Every observation needs a finite time.")
    columns = tuple(map(Column, names))
    schema = Channels(columns, steps=viewing_steps(every))
    if at.ndim == 1:
        require((np.diff(at) > 0).all(), "times must rise from step to step.")
        gaps = np.diff(at) if steps > 1 else np.ones(1)
        plan = Preparation(window=(at[0].item(), (at[-1] + gaps[-1]).item()))
        if np.allclose(gaps, gaps[0]):
            plan = replace(plan, bin=gaps[0].item())
        schema = Channels(columns, steps=tuple(at.tolist()), preparation=plan)
    return np.arange(1, n + 1), np.nonzero(seen)[0], every, dense[seen], schema


def _dense(values: ArrayLike) -> FloatArray:
    try:
        dense = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError("Trajectories need an array of numbers, padded with NaN.") from error
    dense = dense[:, :, None] if dense.ndim == 2 else dense
    require(
        dense.ndim == 3 and dense.size,
        f"Trajectories need a patients x steps x channels array, not the shape {dense.shape}.",
    )
    require(not np.isinf(dense).any(), "The array holds infinite values. Use NaN for a gap.")
    return dense
