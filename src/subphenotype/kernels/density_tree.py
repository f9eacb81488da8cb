"""From a minimum spanning tree to the condensed tree of HDBSCAN*."""

import numpy as np

from subphenotype.kernels.jit import kernel


@kernel
def condense(
    edges: np.ndarray, lengths: np.ndarray, levels: np.ndarray, least: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each cluster's parent and birth, and each patient's last cluster and distance of leaving.

    Edges are sorted by length, and those from ``levels[i]`` to ``levels[i + 1]`` are tied.
    Components grow one level at a time. One that reaches ``least`` patients starts a cluster,
    and so does one that joins two or more clusters.
    """
    n = len(edges) + 1
    link, size = np.arange(n), np.full(n, 1)
    cluster, met = np.full(n, -1), np.full(n, 0)  # per root: its cluster; those joined this level
    ring, ends = np.arange(n), np.full(2 * n, 0)  # ring: a root's patients with no cluster yet
    parent, birth = np.full(2 * n, -1), np.full(2 * n, np.inf)
    home, leaves = np.full(n, -1), np.full(n, np.inf)
    before = np.full(n, -1)
    count = 0
    for level in range(len(levels) - 1):
        first, stop, length = levels[level], levels[level + 1], lengths[levels[level]]
        for at in range(2 * first, 2 * stop):
            root = ends[at] = _root(link, edges[at // 2, at % 2])
            before[root], met[root] = cluster[root], cluster[root] >= 0
        for edge in range(first, stop):
            a, b = _root(link, edges[edge, 0]), _root(link, edges[edge, 1])
            link[b] = a
            size[a] += size[b]
            met[a] += met[b]
            cluster[a] = max(cluster[a], cluster[b])
        for at in range(2 * first, 2 * stop):
            part, root = ends[at], _root(link, ends[at])
            if size[root] >= least and met[root] != 1:
                cluster[root], met[root] = count, 1
                count += 1
            if before[part] >= 0:
                if before[part] != cluster[root]:
                    parent[before[part]], birth[before[part]] = cluster[root], length
            elif cluster[root] >= 0:
                while home[part] < 0:
                    home[part], leaves[part] = cluster[root], length
                    part = ring[part]
        for edge in range(first, stop):  # swapping two links splices two rings into one
            a, b = edges[edge, 0], edges[edge, 1]
            ring[a], ring[b] = ring[b], ring[a]
    return parent[:count], birth[:count], home, leaves


@kernel
def _root(link: np.ndarray, patient: int) -> int:
    while link[patient] != patient:
        link[patient] = link[link[patient]]
        patient = link[patient]
    return patient
