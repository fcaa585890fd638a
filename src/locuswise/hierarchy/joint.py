"""What a group test is made from. All but leave-out rest on a fit of the whole joint model."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from locuswise.hierarchy.leave_out import LeaveOut
from locuswise.hierarchy.settings import Settings
from locuswise.hierarchy.twins import Twins
from locuswise.hierarchy.walk import GroupTest
from locuswise.inference.methods import Method
from locuswise.inference.model import JointModel, joint_models
from locuswise.registry import GROUP_TESTS, load
from locuswise.structure import Adjustment, adjust


class Job(NamedTuple):
    """One study. `local` has each trait's leave-out test, which also guards the other tests."""

    adjustment: Adjustment
    local: Sequence[LeaveOut]
    twins: Twins
    settings: Settings

    def tests(self, name: str) -> Iterator[GroupTest]:
        """A test for each trait, made when its turn comes. Each starts from the seed, whatever traits come with it."""
        tests: Iterator[GroupTest] = iter(load(GROUP_TESTS[name].code)(self))
        return tests

    def models(self) -> Iterator[tuple[JointModel, LeaveOut]]:
        """For each trait in turn."""
        return zip(joint_models(self.adjustment), self.local, strict=True)


def leave_out_tests(job: Job) -> Sequence[GroupTest]:
    """These need no joint model."""
    return job.local


def joint_adjustment(adjustment: Adjustment) -> Adjustment:
    """The adjustment, unless `auto` chose it for measurements or a few variants, whose PCs are part of the model."""
    if adjustment.relatedness is None or Method().correction(adjustment.study, "auto") == "auto":
        return adjustment
    return adjust(adjustment.study, correction="none", transform=adjustment.transform)
