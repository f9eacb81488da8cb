"""Dynamic time warping (Sakoe and Chiba, 1978), in single precision.

Short series leave nothing to vectorise within a pair, so one series is compared with ``LANES``
others at once. Those are laid out as (steps, channels, LANES), padded to the longest of them.
"""

import numpy as np

from subphenotype._kernels.jit import kernel

LANES = 128
UNROLLED = 8  # channels whose loop the compiler removes


@kernel
def warp_lanes(
    values: np.ndarray,
    offsets: np.ndarray,
    lanes: np.ndarray,
    lengths: np.ndarray,
    unrolled: tuple[int, ...],
    diagonal: float,
    squared: bool,
    band: int,
    out: np.ndarray,
) -> None:
    """Fill (series, LANES) ``out``. Series ``s`` is ``values[offsets[s]:offsets[s + 1]]``.

    ``unrolled`` has an item for each of the first channels, which makes their count a constant.
    A cell's cost counts ``diagonal`` times after a diagonal move, and once in the first cell. The
    ``band`` widens by the difference in a pair's lengths, so that a path always exists.
    """
    width, shortest, weight = len(lanes), lengths.min(), np.float32(diagonal)
    above = np.empty((width + 1, LANES), dtype=np.float32)
    row = np.empty((width + 1, LANES), dtype=np.float32)
    rest = np.zeros(LANES, dtype=np.float32)
    for s in range(len(out)):
        length = offsets[s + 1] - offsets[s]
        reach = band + max(width - length, 0)
        _block(above, 1, min(reach + 2, width + 1))
        for i in range(length):
            point = values[offsets[s] + i]
            first, last = max(i - band - max(length - shortest, 0), 0), min(i + reach + 1, width)
            _block(row, first, first + 1)
            _block(row, last + 1, min(last + 2, width + 1))
            if i == 0:
                above[0] = 0
            for j in range(first, last):
                if len(point) > len(unrolled):
                    _further_squares(point, lanes, j, len(unrolled), rest)
                times = weight if i + j else np.float32(1)
                _cell(point, lanes, j, unrolled, rest, times, squared, above, row)
                if shortest < width and abs(i - j) > band:
                    _keep_to_band(row, j, abs(i - j) - band, j > i, length, lengths)
            above, row = row, above
        for lane in range(LANES):
            total = above[lengths[lane], lane]
            out[s, lane] = np.sqrt(total) if squared else total


@kernel
def _cell(
    point: np.ndarray,
    lanes: np.ndarray,
    j: int,
    unrolled: tuple[int, ...],
    rest: np.ndarray,
    times: np.float32,
    squared: bool,
    above: np.ndarray,
    row: np.ndarray,
) -> None:
    """The cheapest way into one cell, for every lane."""
    for lane in range(LANES):
        cost = rest[lane]
        for channel in range(len(unrolled)):
            gap = point[channel] - lanes[j, channel, lane]
            cost += gap * gap
        cost = cost if squared else np.sqrt(cost)
        up, left = above[j + 1, lane], row[j, lane]
        straight, across = (up if up < left else left) + cost, above[j, lane] + times * cost
        row[j + 1, lane] = straight if straight < across else across


@kernel
def _further_squares(
    point: np.ndarray, lanes: np.ndarray, j: int, first: int, rest: np.ndarray
) -> None:
    for lane in range(LANES):
        rest[lane] = 0
    for channel in range(first, len(point)):
        for lane in range(LANES):
            gap = point[channel] - lanes[j, channel, lane]
            rest[lane] += gap * gap


@kernel
def _block(row: np.ndarray, first: int, last: int) -> None:
    for j in range(first, last):
        for lane in range(LANES):
            row[j, lane] = np.inf


@kernel
def _keep_to_band(
    row: np.ndarray, j: int, beyond: int, ahead: bool, length: int, lengths: np.ndarray
) -> None:
    for lane in range(LANES):
        if (lengths[lane] - length if ahead else length - lengths[lane]) < beyond:
            row[j + 1, lane] = np.inf
