"""The lasso."""

from xlcostml.models.parametric.elastic_net import SparseModel
from xlcostml.models.parametric.penalized import Penalties
from xlcostml.models.parametric.solvers.bounds import FixedSpec
from xlcostml.models.parametric.solvers.regression import Regression


class Lasso(SparseModel):
    """Minimize `SSE/n + lambda2 * sum(abs(b))`, on standardized drivers unless `scale=False`.

    scikit-learn's `alpha` and glmnet's `lambda` are both `lambda2 / 2`. If `lambda2` is None, 10-fold
    cross-validation selects it.
    """

    tuned_parameters = ("lambda2",)

    def __init__(
        self,
        lambda2: float | None = None,
        form: str = "linear",
        scale: bool = True,
        estimate: str = "median",
        fixed: FixedSpec = None,
    ) -> None:
        self.lambda2 = lambda2
        self.form = form
        self.scale = scale
        self.estimate = estimate
        self.fixed = fixed

    def _list_candidates(self, regression: Regression) -> Penalties:
        return [(value,) for value in self._build_lambda2_grid(regression, per_decade=10)]
