"""The best subsets estimator."""

from xlcostml.models.estimators.base import EquationEstimator
from xlcostml.models.subsets import model


class Subset(model.Subset, EquationEstimator):
    """Least squares on the subset of the drivers with the lowest BIC. The others have 0 in `coef_`."""

    def _get_named_slopes(self) -> list[tuple[str, float]]:
        slopes = dict(super()._get_named_slopes())
        return [(term.name, slopes.get(term.name, 0.0)) for term in self.candidate_terms_]
