"""Trees of variables. A node's children are worked out when it is first split, and kept for the next trait."""

from collections.abc import Callable, Sequence

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.errors import InputError
from locuswise.hierarchy.correlations import Correlations, Key, unit_rows
from locuswise.hierarchy.kernels import leaf_spans, set_hash
from locuswise.parallel import map_blocks, slices

_LD_BLOCK = 512  # a stretch of chromosome this short is clustered whole
_CUT_CHOICES = 256  # the places around a stretch's middle where it may be cut
_CUT_REACH = 64  # the variants on each side of a cut whose LD it breaks
_UNMAPPED_WHOLE = 4096
_UNMAPPED_BLOCK = 1024
_SKETCH_SIZE = 96
_SKETCH_ROWS = 1 << 14  # copied at a time


class Node:
    """A group of variables, by their indices, and a way to split it."""

    def __init__(self, members: IntArray, split: Callable[[], Sequence["Node"]]) -> None:
        self.members = members
        self._split = split
        self._children: Sequence[Node] | None = None

    @property
    def children(self) -> Sequence["Node"]:
        """Disjoint groups that cover the members. Only a single variable has none."""
        if self._children is None:
            self._children = self._split() if len(self.members) > 1 else ()
        return self._children


def fingerprint(members: IntArray) -> Key:
    """A key by which to remember a group, in any process, whatever the order of its members."""
    return set_hash(np.ascontiguousarray(members, np.int64))


def join(children: Sequence[Node]) -> Node:
    return children[0] if len(children) == 1 else Node(np.concatenate([c.members for c in children]), lambda: children)


def by_ld(members: IntArray, ld: Correlations) -> Node:
    """For variants in map order: cut where LD is weakest down to short stretches, then cluster those on 1 − r²."""

    def split() -> Sequence[Node]:
        if len(members) <= _LD_BLOCK:
            return _clustered(members, ld).children
        return [by_ld(part, ld) for part in np.split(members, _remembered(_weakest_link, members, ld).astype(int))]

    return Node(members, split)


def by_position(members: IntArray, positions: FloatArray) -> Node:
    """For variants in map order: cut at the widest gap in the middle half, and among equal gaps at the most central."""
    return Node(members, lambda: [by_position(part, positions) for part in _cut(members, positions[members])])


def by_correlation(members: IntArray, ld: Correlations) -> Node:
    """For variables with no map: average linkage on 1 − r², after bisecting on a sketch if they are many."""

    def split() -> Sequence[Node]:
        if len(members) <= _UNMAPPED_WHOLE:
            return _clustered(members, ld).children
        samples = ld.profiles(members[:1]).shape[1]
        directions = np.random.default_rng(0).standard_normal((samples, _SKETCH_SIZE), np.float32)
        sketch = np.empty((len(members), _SKETCH_SIZE), np.float32)

        def fill(part: slice) -> None:
            sketch[part] = unit_rows(ld.profiles(members[part]) @ directions)

        map_blocks(fill, slices(len(members), 512))
        _snap_together(sketch)
        return bisected(np.arange(len(members)), sketch).children

    def bisected(places: IntArray, sketch: FloatArray) -> Node:
        if len(places) <= _UNMAPPED_BLOCK:
            return Node(members[places], lambda: _clustered(members[places], ld).children)
        return Node(members[places], lambda: [bisected(part, sketch) for part in _bisect(places, sketch)])

    return Node(members, split)


def from_linkage(members: IntArray, linkage: FloatArray) -> Node:
    """The tree of a SciPy linkage matrix whose observations are `members`."""
    count = len(members)
    if linkage.shape != (count - 1, 4) or not _merges_each_once(linkage[:, :2], count):
        raise InputError(
            f"the tree is not a linkage of the {count:,} variables: that has {count - 1:,} rows and 4 columns, as "
            f"scipy.cluster.hierarchy.linkage gives, and this has the shape {linkage.shape} or merges out of order."
        )
    return _linked(members, linkage)


def _linked(members: IntArray, linkage: FloatArray) -> Node:
    count, pairs = len(members), np.ascontiguousarray(linkage[:, :2], np.intp)
    start, size = leaf_spans(pairs)
    ordered = np.empty_like(members)
    ordered[start[:count]] = members

    def node(index: int) -> Node:
        return Node(ordered[start[index] : start[index] + size[index]], lambda: [*map(node, pairs[index - count])])

    return node(2 * count - 2)


def from_labels(members: IntArray, levels: Sequence[IntArray], below: Callable[[IntArray], Node]) -> Node:
    """Group by each level's codes, one for every variable, from the coarsest; `below` splits the finest groups."""
    if not levels:
        return below(members)
    return Node(
        members, lambda: [from_labels(part, levels[1:], below) for part in partition(members, levels[0][members])]
    )


def partition(members: IntArray, codes: IntArray) -> list[IntArray]:
    """The members with each code, in the order of the codes, and in their own order within one."""
    if not len(codes) or codes.min() == codes.max():
        return [members] if len(codes) else []
    order = np.argsort(codes, kind="stable")
    return np.split(members[order], np.flatnonzero(np.diff(codes[order])) + 1)


def _merges_each_once(pairs: FloatArray, count: int) -> bool:
    earlier = (pairs < count + np.arange(count - 1)[:, None]).all()
    return bool(earlier) and np.array_equal(np.sort(pairs, axis=None), np.arange(2 * count - 2))


def _remembered(
    compute: Callable[[IntArray, Correlations], FloatArray], members: IntArray, ld: Correlations
) -> FloatArray:
    if (key := fingerprint(members)) not in ld.splits:
        ld.splits[key] = compute(members, ld)
    return ld.splits[key]


def _weakest_link(members: IntArray, ld: Correlations) -> FloatArray:
    first = len(members) // 2 - _CUT_CHOICES // 2
    window = ld.r_squared(members[first - _CUT_REACH : first + _CUT_CHOICES + _CUT_REACH], _CUT_REACH)
    # Each pair's r⁴, so that one strong pair outweighs many that only share ancestry.
    strength = np.triu(np.tril(np.square(window), _CUT_REACH), 1).astype(float)
    broken = np.cumsum(strength.sum(axis=1) - strength.sum(axis=0))[_CUT_REACH - 1 : -_CUT_REACH - 1]
    return np.array([first + broken.argmin()], float)


def _clustered(members: IntArray, ld: Correlations) -> Node:
    return _linked(members, _remembered(_average_linkage, members, ld).reshape(-1, 4))


def _average_linkage(members: IntArray, ld: Correlations) -> FloatArray:
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    return np.asarray(linkage(np.maximum(1 - squareform(ld.r_squared(members), checks=False), 0), "average"))


def _cut(members: IntArray, coordinates: FloatArray) -> list[IntArray]:
    """Cut members that are sorted by a coordinate at its widest gap in their middle half."""
    count = len(members)
    places = np.arange(-(-count // 4), count + 1 + count // -4)
    places = places[np.argsort(np.abs(2 * places - count), kind="stable")]
    gaps = np.nan_to_num(coordinates[places] - coordinates[places - 1])
    return np.split(members, [places[gaps.argmax()]])


def _snap_together(sketch: FloatArray) -> None:
    """Give closely correlated variables the same sketch, so that no bisection parts them.

    They mostly agree in the signs of their sketches, up to one flip, so sorting by a few signs makes them neighbours.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count, rng = len(sketch), np.random.default_rng(0)
    signs = np.ascontiguousarray((sketch > 0).T)
    links = []
    for _ in range(12):
        reference, *others = rng.choice(_SKETCH_SIZE, count.bit_length() + 2, replace=False)
        order = np.argsort(sum((signs[other] ^ signs[reference]) * (1 << bit) for bit, other in enumerate(others)))
        for part in slices(count, _SKETCH_ROWS):
            rows = sketch[order[part]]
            close = np.flatnonzero(np.square(np.einsum("ij,ij->i", rows[1:], rows[:-1])) > 0.7)
            links.append(order[part][np.array([close, close + 1])].astype(np.int32))
    pairs = np.concatenate(links, axis=1)
    _, clump = connected_components(coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), (count, count)), False)
    _, first, size = np.unique(clump, return_index=True, return_counts=True)
    moved = np.flatnonzero((size[clump] > 1) & (size[clump] <= _UNMAPPED_BLOCK // 2))
    sketch[moved] = sketch[first[clump[moved]]]


def _bisect(places: IntArray, sketch: FloatArray) -> list[IntArray]:
    """Two-means with lines for centres, since the sign of a correlation does not matter."""
    sample = sketch[places[:: -(-len(places) // 8192)]]
    lines = np.linalg.eigh(sample.T @ sample)[1][:, -2:].T.copy()
    for _ in range(8):
        loadings = lines @ sample.T
        nearest = np.abs(loadings).argmax(axis=0) == np.arange(2)[:, None]
        lines = unit_rows((loadings * nearest) @ sample)
    first, second = np.abs(np.hstack([lines @ sketch[places[part]].T for part in slices(len(places), _SKETCH_ROWS)]))
    order = np.argsort(first - second, kind="stable")
    return _cut(places[order], (first - second)[order])
