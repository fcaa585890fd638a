"""The joint model: each variable's effect given all the others."""

from locuswise.inference.api import (
    desparsified_bootstrap,
    desparsified_lasso,
    multi_split,
    ridge_projection,
    stability_selection,
)
from locuswise.inference.results import JointResult

__all__ = [
    "JointResult",
    "desparsified_bootstrap",
    "desparsified_lasso",
    "multi_split",
    "ridge_projection",
    "stability_selection",
]
