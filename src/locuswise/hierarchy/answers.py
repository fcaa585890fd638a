"""What the leave-out test has found, in a form that can leave a worker or be saved for resuming."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from locuswise.arrays import FloatArray
from locuswise.checkpoints import Arrays
from locuswise.hierarchy.correlations import Key
from locuswise.hierarchy.explained import Explained


@dataclass(frozen=True)
class Answers:
    """One trait's, by the groups' fingerprints.

    `p_values` also has the limit up to which each was searched, and `at_least` bounds those of whole blocks from below.
    """

    p_values: dict[Key, tuple[float, float]] = field(default_factory=dict)
    at_least: dict[int, float] = field(default_factory=dict)
    explained: dict[Key, Explained] = field(default_factory=dict)


def as_arrays(splits: Mapping[Key, FloatArray], answers: Mapping[int, Answers]) -> Arrays:
    """A tree's splits and some traits' answers as a list of records: for each its trait, kind, key and numbers."""
    records: list[tuple[tuple[int, ...], Any]] = [((0, 0, *key), split.ravel()) for key, split in splits.items()]
    for trait, own in answers.items():
        records += [((trait, 1, *key), pair) for key, pair in own.p_values.items()]
        records += [((trait, 2, block, 0), (bound,)) for block, bound in own.at_least.items()]
        records += [((trait, 3, *key), explained) for key, explained in own.explained.items()]
    heads = np.array([(*head, len(numbers)) for head, numbers in records], np.int64).reshape(-1, 5)
    return [heads, np.concatenate([np.empty(0), *(numbers for _, numbers in records)])]


def take_in(arrays: Arrays, splits: dict[Key, FloatArray], answers: Sequence[Answers]) -> None:
    """Add the records of `as_arrays` to the splits and to each trait's answers."""
    heads, numbers = arrays
    for (trait, kind, first, second, _), own in zip(
        heads.tolist(), np.split(numbers, heads[:, 4].cumsum()), strict=False
    ):
        if kind == 0:
            splits[first, second] = own
        elif kind == 1:
            answers[trait].p_values[first, second] = own[0], own[1]
        elif kind == 2:
            answers[trait].at_least[first] = own[0]
        else:
            answers[trait].explained[first, second] = Explained(own[0], int(own[1]), own[2], bool(own[3]))
