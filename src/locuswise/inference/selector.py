"""A scikit-learn selector around any method of joint inference."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from locuswise.arrays import BoolArray
from locuswise.errors import LocuswiseError
from locuswise.inference.api import desparsified_lasso
from locuswise.inference.results import JointResult

try:
    from sklearn.base import BaseEstimator
    from sklearn.feature_selection import SelectorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError:
    raise LocuswiseError("SignificanceSelector needs scikit-learn: pip install 'locuswise[sklearn]'") from None


class SignificanceSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keep the columns whose adjusted p-value is at most `alpha`, or those that stability selection selects.

    `method` is a function such as `multi_split`, and `options` are its keywords. Of perfectly correlated columns that
    are significant together, the first is kept. After `fit`, `result_` is the method's result.
    """

    def __init__(
        self,
        method: Callable[..., JointResult] = desparsified_lasso,
        *,
        alpha: float = 0.05,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.method, self.alpha, self.options = method, alpha, options

    def fit(self, X: Any, y: Any) -> Self:
        """Rows are matched by position, as everywhere in scikit-learn."""
        X, y = validate_data(self, X, y, accept_sparse="csc", ensure_all_finite="allow-nan")
        self.result_ = self.method(X, y, **(self.options or {}))
        return self

    def _get_support_mask(self) -> BoolArray:
        check_is_fitted(self)
        table = self.result_.table
        if "selected" in table:
            return table["selected"].to_numpy()
        together = (table["p_adjusted_together"] <= self.alpha) & table["note"].is_first_distinct()
        return np.asarray(((table["p_adjusted"] <= self.alpha) | together).fill_null(False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags
