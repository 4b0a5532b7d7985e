"""Makes the validation and test splits that a data set lacks.

Images are taken in the order of their content's hash. So the split is the same for every search and training,
whatever `--seed` is and however the files are named: no run can choose on another's test images.
"""

from collections import Counter

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from nas.data.listing import TEST, TRAIN, VALIDATION

LEFT_OUT = -1
# The share of the training images that a missing split takes, and the most it takes.
_SHARES = {TEST: (0.1, 10_000), VALIDATION: (1 / 6, 5_000)}


def assign_splits(given: np.ndarray, labels: np.ndarray, pixels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each image's split. `pixels` are hashes, and a negative group is none. The images come in hash order."""
    splits = given.copy()
    # A copy of a held-out image would let its answer be learnt, or chosen on.
    for held_out in (TEST, VALIDATION):
        splits[np.isin(pixels, pixels[splits == held_out]) & (splits < held_out)] = LEFT_OUT
    clusters = _clusters(pixels, groups)
    for split, (share, most) in _SHARES.items():
        if not (splits == split).any() and len(pool := np.flatnonzero(splits == TRAIN)):
            taken = _take(labels[pool], clusters[pool], min(share, most / len(pool)))
            splits[pool[taken]] = split
    return splits


def _clusters(pixels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Numbers the sets of images that are joined by equal pixels or a shared group, in order of appearance."""
    _, first, same = np.unique(pixels, return_index=True, return_inverse=True)
    grouped = np.flatnonzero(groups >= 0)
    _, first_of_group, same_group = np.unique(groups[grouped], return_index=True, return_inverse=True)
    starts = np.concatenate([np.arange(len(pixels)), grouped]).astype(np.int32)
    ends = np.concatenate([first[same], grouped[first_of_group][same_group]]).astype(np.int32)
    links = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(len(pixels), len(pixels)))
    return connected_components(links, directed=False)[1]


def _take(labels: np.ndarray, clusters: np.ndarray, share: float) -> np.ndarray:
    """A mask of whole clusters that comes close to `share` of each class, and leaves some of each behind."""
    totals = np.bincount(labels)
    remaining, wanted = totals.tolist(), np.maximum(1, (totals * share).round()).tolist()
    order = np.argsort(clusters, kind="stable")
    edges = np.append(np.flatnonzero(np.diff(clusters[order], prepend=-1)), len(order))
    taken, smallest = np.zeros(len(labels), bool), None
    for number in range(len(edges) - 1):
        members = order[edges[number] : edges[number + 1]]
        counts = Counter(labels[members].tolist()).items()
        if any(count >= remaining[label] for label, count in counts):
            continue
        if smallest is None or len(members) < len(smallest):
            smallest = members
        # Take it if that lowers the squared distance to the wanted counts.
        if sum(count * (2 * wanted[label] - count) for label, count in counts) > 0:
            taken[members] = True
            for label, count in counts:
                wanted[label] -= count
                remaining[label] -= count
    if not taken.any() and smallest is not None:
        taken[smallest] = True
    return taken
