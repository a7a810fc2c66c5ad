"""The methods. Each is exported as a scikit-learn estimator: `from xlcostml.models import Ridge`."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "KNN", "MUPE", "OLS", "SVR", "ZMPE", "Auto", "Bayes", "Boost", "ElasticNet", "Forest", "GradientDescent",
    "Lasso", "LearningCurve", "Neural", "Ridge", "Subset", "Tree",
]  # fmt: skip

if TYPE_CHECKING:
    from xlcostml.models.estimators.gaussian_process import Auto
    from xlcostml.models.estimators.learning import LearningCurve
    from xlcostml.models.estimators.neighbors import KNN
    from xlcostml.models.estimators.neural import Neural
    from xlcostml.models.estimators.parametric import MUPE, OLS, ZMPE, Bayes, GradientDescent, Ridge
    from xlcostml.models.estimators.sparse import ElasticNet, Lasso
    from xlcostml.models.estimators.subsets import Subset
    from xlcostml.models.estimators.svr import SVR
    from xlcostml.models.estimators.trees import Boost, Forest, Tree
else:
    # Imported on first use, because formulas import this package and must not load scikit-learn.
    _CLASS_NAMES_BY_MODULE = {
        "gaussian_process": ("Auto",),
        "learning": ("LearningCurve",),
        "neighbors": ("KNN",),
        "neural": ("Neural",),
        "parametric": ("MUPE", "OLS", "ZMPE", "Bayes", "GradientDescent", "Ridge"),
        "sparse": ("ElasticNet", "Lasso"),
        "subsets": ("Subset",),
        "svr": ("SVR",),
        "trees": ("Boost", "Forest", "Tree"),
    }

    def __getattr__(name: str) -> type:
        for module_name, class_names in _CLASS_NAMES_BY_MODULE.items():
            if name in class_names:
                return getattr(import_module(f"{__name__}.estimators.{module_name}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
