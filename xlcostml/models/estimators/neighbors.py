"""The nearest neighbors estimator."""

from typing import Any, Literal, Self

from xlcostml.models.estimators.base import Estimator
from xlcostml.models.neighbors import knn


class KNN(knn.KNN, Estimator):
    """The mean cost of the `k` nearest programs. If `k` is None, leave-one-out error selects it."""

    # scikit-learn reads support for `sample_weight` from the signature.
    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        time: Any = None,
        missing: Literal["error", "impute"] = "error",
    ) -> Self:
        """Fit as `Estimator.fit` does, but without `sample_weight`, which this method cannot use."""
        return super().fit(X, y, groups=groups, time=time, missing=missing)
