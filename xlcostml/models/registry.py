"""Every method and its capabilities, simplest first. A method's module is imported on first use."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from xlcostml.tables.types import Value

if TYPE_CHECKING:
    from xlcostml.models.base import CostModel


@dataclass(frozen=True)
class Method:
    """A registry entry. Upper layers test its capabilities, never its `key`, `title` or class."""

    key: str
    title: str
    # Relative to `xlcostml.models`.
    module: str
    class_name: str
    # The second argument of CML_<key> and CML_<key>_FIT, and its value in help examples.
    primary_option: str = "form"
    example_value: Value = "power"

    _: KW_ONLY
    # Text for reports, where `title` does not suit: a table entry, and a name inside a sentence.
    description_override: str = ""
    phrase_override: str = ""
    # The form of a baseline that is defined by one.
    fixed_form: str | None = None
    # A formula that leaves out `primary_option` gets `form=auto`.
    defaults_to_auto_form: bool = False
    # It is recommended unless another method beats it.
    is_default: bool = False
    # At convergence, it equals least squares on all drivers.
    converges_to_least_squares: bool = False
    # Every comparison includes it.
    is_baseline: bool = False
    # It estimates the average cost.
    ignores_drivers: bool = False
    # It selects one driver, that of `design_.terms[0]`.
    selects_single_driver: bool = False
    # It searches subsets of the drivers, and `design_` has only those that it selected.
    selects_drivers: bool = False
    # It is least squares on all drivers, so least squares diagnostics describe the model itself.
    is_full_least_squares: bool = False
    # Its exact distribution is a posterior, so an F test does not apply.
    is_bayesian: bool = False
    # The equality constraints on its fit. Each removes one generalized degree of freedom.
    constraint_count: int = 0
    # The fitted model has `tree_`.
    has_tree: bool = False
    # The fitted model has `underlying_equation_`.
    has_underlying_equation: bool = False
    # It is a learning curve: its table is a LotTable, and the fitted model has `curve_`.
    reads_lots: bool = False
    # The names and values of constructor arguments that replace the class's defaults.
    default_parameters: tuple[tuple[str, Any], ...] = ()

    @property
    def description(self) -> str:
        """A short description for a table, beside `key`."""
        return self.description_override or self.title

    @property
    def phrase(self) -> str:
        """The name inside a sentence, with its article if it takes one."""
        return self.phrase_override or self.title[0].lower() + self.title[1:]

    @cached_property
    def model_class(self) -> type["CostModel"]:
        module = import_module(f"xlcostml.models.{self.module}")
        model_class: type[CostModel] = getattr(module, self.class_name)
        return model_class

    @property
    def supports_weights(self) -> bool:
        """Whether it can use row weights. If not, fitting a weighted table raises NotApplicableError."""
        return self.model_class.supports_weights

    def build_model(self, **parameters: Any) -> "CostModel":
        """Return an unfitted model with the constructor arguments `parameters`."""
        if self.fixed_form:
            parameters["form"] = self.fixed_form
        return self.model_class(**dict(self.default_parameters) | parameters)


# fmt: off
METHODS = {
    method.key: method
    for method in (
        Method("OLS", "Least squares", "parametric.ols", "OLS", is_full_least_squares=True),
        Method("MUPE", "MUPE", "parametric.mupe", "MUPE",
               description_override="Unbiased percent error", phrase_override="MUPE"),
        Method("ZMPE", "ZMPE", "parametric.zmpe", "ZMPE",
               description_override="Zero-bias percent error", phrase_override="ZMPE", constraint_count=1),
        Method("GD", "Gradient descent", "parametric.gradient_descent", "GradientDescent", "rate", 0.3,
               converges_to_least_squares=True),
        Method("SUBSET", "Best subset", "subsets.model", "Subset", "max_drivers", 2,
               phrase_override="the best subset of the drivers", selects_drivers=True),
        Method("LASSO", "Lasso", "parametric.lasso", "Lasso", "lambda", 5, defaults_to_auto_form=True),
        Method("RIDGE", "Ridge", "parametric.ridge", "Ridge", "lambda", 0.1, defaults_to_auto_form=True),
        Method("ENET", "Elastic net", "parametric.elastic_net", "ElasticNet", "lambda", ((0.1, 5),),
               defaults_to_auto_form=True),
        Method("BAYES", "Bayesian regression", "parametric.bayes", "Bayes",
               "priors", (("Weight", 0.7, 0.1),), phrase_override="Bayesian regression", is_bayesian=True),
        Method("SVR", "Support vector regression", "svr.model", "SVR", "epsilon", 0.15),
        Method("KNN", "Nearest neighbours", "neighbors.knn", "KNN", "k", 3, defaults_to_auto_form=True),
        Method("TREE", "Regression tree", "trees.tree", "Tree", "depth", 2,
               phrase_override="a regression tree", has_tree=True, defaults_to_auto_form=True),
        Method("AUTO", "Auto", "gaussian_process.auto", "Auto", "form", "auto",
               description_override="Equation and analogies", has_underlying_equation=True, is_default=True,
               phrase_override="Auto (an equation, corrected by similar programs)"),
        Method("FOREST", "Random forest", "trees.forest", "Forest", "trees", 500,
               phrase_override="a random forest", defaults_to_auto_form=True),
        Method("BOOST", "Gradient boosting", "trees.boost", "Boost", "trees", 100,
               defaults_to_auto_form=True),
        Method("NEURAL", "Neural network", "neural.model", "Neural", "nodes", 3,
               phrase_override="a neural network", defaults_to_auto_form=True),
    )
}

# These apply only to a table of lots.
LOT_METHODS = {
    method.key: method
    for method in (
        Method("LEARN", "Learning curve", "learning.model", "LearningCurve", "theory", "unit",
               phrase_override="a learning curve", fixed_form="power", reads_lots=True, is_default=True),
        Method("LEARN cumulative", "Cumulative average learning curve", "learning.model", "LearningCurve",
               "theory", "cumulative", phrase_override="a cumulative average learning curve",
               fixed_form="power", reads_lots=True, default_parameters=(("theory", "cumulative"),)),
    )
}

CLASSIFIER_METHOD = Method("CLASSIFY", "Yes or no", "classification", "BinaryClassifier")

BASELINES = {
    method.key: method
    for method in (
        Method("Plain average", "The plain average", "baselines", "Average",
               is_baseline=True, ignores_drivers=True),
        Method("Best single driver", "The best single driver", "baselines", "SingleDriver",
               is_baseline=True, selects_single_driver=True),
        Method("Linear OLS", "Linear least squares", "parametric.ols", "OLS",
               is_baseline=True, is_full_least_squares=True, fixed_form="linear"),
        Method("Log OLS", "Least squares in logs", "parametric.ols", "OLS",
               is_baseline=True, is_full_least_squares=True, fixed_form="power"),
    )
}
# fmt: on
