"""Trees of variables, tests of their groups, and the procedures that control the family-wise error over them."""

from locuswise.hierarchy.settings import AdjustOver, Settings
from locuswise.hierarchy.studies import Combine, combine_adjusted, hierarchical_meta_test
from locuswise.hierarchy.tables import HierarchyResult
from locuswise.hierarchy.testing import hierarchical_test, test_adjusted
from locuswise.hierarchy.walk import Procedure

__all__ = [
    "AdjustOver",
    "Combine",
    "HierarchyResult",
    "Procedure",
    "Settings",
    "combine_adjusted",
    "hierarchical_meta_test",
    "hierarchical_test",
    "test_adjusted",
]
