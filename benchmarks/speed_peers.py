"""The scikit-learn peers of each timed job. Each tunes as much as xlcostml, fits, and estimates one case."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import minimize
from sklearn import ensemble, gaussian_process, linear_model
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel
from sklearn.metrics import pairwise_distances, silhouette_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import LinearSVR
from sklearn.tree import DecisionTreeRegressor

from xlcostml.models import classification
from xlcostml.models.neighbors import clustering


@dataclass(frozen=True)
class TuningEffort:
    """The tuning of an xlcostml method: candidates, inner folds, selected settings and weight decays."""

    candidates: list[tuple]
    splits: list[tuple]
    settings: dict
    decays: list[float]
    # Whether `form=auto` selected the power form. The peers then get logarithms too.
    selects_logs: bool

    @property
    def primary_values(self) -> list:
        """The distinct candidate values of the first tuned parameter, ascending."""
        return sorted({candidate[0] for candidate in self.candidates})


def _add_scaler(model):
    return make_pipeline(StandardScaler(), model)


def _build_grid_search(model, name, values, effort):
    return GridSearchCV(model, {name: values}, cv=effort.splits, scoring="neg_mean_squared_error")


def _fit_zmpe(x, y):
    """Fit ZMPE with SciPy's SLSQP, since neither scikit-learn nor R implements it."""
    design = np.column_stack([np.ones(len(y)), scale(np.log(x))])

    def compute_errors(slopes):
        return y * np.exp(-design @ slopes) - 1

    def compute_gradient(weights, slopes):
        return -(weights * (compute_errors(slopes) + 1)) @ design / len(y)

    zero_bias_constraint = {
        "type": "eq",
        "fun": lambda slopes: compute_errors(slopes).mean(),
        "jac": lambda slopes: compute_gradient(1, slopes),
    }
    start = np.linalg.lstsq(design, np.log(y))[0]
    return minimize(
        lambda slopes: np.mean(compute_errors(slopes) ** 2),
        start,
        jac=lambda slopes: compute_gradient(2 * compute_errors(slopes), slopes),
        constraints=zero_bias_constraint,
        tol=1e-10,
    )


def _fit_boosting(model_class, count_parameter, x, y, effort, **parameters):
    """Tune the tree count from the staged predictions of one fit per fold, as xlcostml does."""

    def build_model(count):
        settings = effort.settings
        return model_class(
            learning_rate=settings["rate"],
            max_depth=settings["depth"],
            min_samples_leaf=settings["leaf"],
            max_features=0.5,
            **{count_parameter: count},
            **parameters,
        )

    errors = 0
    for training_indexes, test_indexes in effort.splits:
        model = build_model(effort.primary_values[-1]).fit(x[training_indexes], y[training_indexes])
        staged_predictions = np.array(list(model.staged_predict(x[test_indexes])))
        errors += np.square(staged_predictions - y[test_indexes]).sum(axis=1)
    return build_model(int(errors.argmin()) + 1).fit(x, y).predict(x[:1])


def _fit_network(x, y, effort):
    x, y = scale(x), scale(y)
    nodes, decay, start_count = (effort.settings[name] for name in ("nodes", "decay", "starts"))
    build_network = partial(MLPRegressor, hidden_layer_sizes=(nodes,), activation="tanh", solver="lbfgs")
    for candidate in effort.decays:
        cross_val_score(build_network(alpha=candidate, random_state=0), x, y, cv=effort.splits)
    networks = (build_network(alpha=decay, random_state=seed) for seed in range(start_count))
    return [network.fit(x, y).predict(x[:1]) for network in networks]


def create_jobs(key: str, x, y, effort: TuningEffort) -> dict[str, Callable]:
    """Return the peers of the method `key` by name, as callables that tune as much as `effort`."""
    if effort.selects_logs:
        x, y = np.log(x), np.log(y)

    def make_job(build_model, is_log_space=False):
        if is_log_space:
            return lambda: build_model().fit(np.log(x), np.log(y)).predict(np.log(x[:1]))
        return lambda: build_model().fit(x, y).predict(x[:1])

    count, splits = len(effort.candidates), effort.splits
    kernel = DotProduct() + 1.0 * Matern() + WhiteKernel()
    return {
        "OLS": {"LinearRegression": make_job(linear_model.LinearRegression)},
        "MUPE": {
            "GammaRegressor": lambda: (
                linear_model.GammaRegressor(alpha=0, solver="newton-cholesky")
                .fit(np.log(x), y)
                .predict(np.log(x[:1]))
            )
        },
        "ZMPE": {"SciPy SLSQP": lambda: _fit_zmpe(x, y)},
        "GD": {
            "SGDRegressor": make_job(
                lambda: _add_scaler(linear_model.SGDRegressor(penalty=None, random_state=0))
            )
        },
        "RIDGE": {"RidgeCV": make_job(lambda: _add_scaler(linear_model.RidgeCV(np.logspace(-4, 4, count))))},
        "LASSO": {"LassoCV": make_job(lambda: _add_scaler(linear_model.LassoCV(alphas=count, cv=splits)))},
        "ENET": {
            "ElasticNetCV": make_job(
                lambda: _add_scaler(
                    linear_model.ElasticNetCV(l1_ratio=[0.1, 0.5, 0.9], alphas=count // 3, cv=splits)
                )
            )
        },
        "BAYES": {"BayesianRidge": make_job(linear_model.BayesianRidge, is_log_space=True)},
        "SVR": {
            "LinearSVR": make_job(
                lambda: _add_scaler(
                    _build_grid_search(
                        LinearSVR(epsilon=0.15, random_state=0), "C", effort.primary_values, effort
                    )
                ),
                is_log_space=True,
            )
        },
        "KNN": {
            "GridSearchCV": make_job(
                lambda: _add_scaler(
                    _build_grid_search(KNeighborsRegressor(), "n_neighbors", effort.primary_values, effort)
                )
            )
        },
        "TREE": {
            "GridSearchCV": make_job(
                lambda: _build_grid_search(
                    DecisionTreeRegressor(), "max_depth", effort.primary_values, effort
                )
            )
        },
        "FOREST": {
            "RandomForest": make_job(
                lambda: ensemble.RandomForestRegressor(
                    500, max_features=effort.settings["tries"], min_samples_split=4, oob_score=True
                )
            )
        },
        "BOOST": {
            "GradientBoosting": lambda: _fit_boosting(
                ensemble.GradientBoostingRegressor, "n_estimators", x, y, effort, subsample=0.5
            ),
            "HistGradientBoosting": lambda: _fit_boosting(
                ensemble.HistGradientBoostingRegressor, "max_iter", x, y, effort
            ),
        },
        "NEURAL": {"MLPRegressor": lambda: _fit_network(x, y, effort)},
        "AUTO": {
            "GaussianProcess": make_job(
                lambda: _add_scaler(gaussian_process.GaussianProcessRegressor(kernel, normalize_y=True)),
                is_log_space=True,
            )
        },
    }[key]


def find_similar(texts: list[str], query: str):
    """Rank `texts` by similarity to `query` on unigrams and bigrams, without stemming or acronyms."""
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), binary=True)
    weights = vectorizer.fit_transform(texts)
    return np.argsort((weights @ vectorizer.transform([query]).T).toarray()[:, 0])[-5:]


def cluster_rows(x):
    """Run k-means on `x`, with the cluster count selected by silhouette score."""

    def run_kmeans(points, count):
        return KMeans(count, n_init=clustering.MIN_RESTARTS, random_state=0).fit_predict(points)

    points = scale(np.log(x))
    sample = points[: clustering.MAX_SELECTION_ROWS]
    distances, counts = pairwise_distances(sample), range(2, clustering.MAX_AUTO_CLUSTERS + 1)
    best = max(counts, key=lambda k: silhouette_score(distances, run_kmeans(sample, k), metric="precomputed"))
    return run_kmeans(points, best)


def fit_classifiers(x, outcomes) -> list:
    """Fit one logistic regression for each of xlcostml's penalties, without selecting among them."""
    x = scale(np.log(x))
    models = (
        linear_model.LogisticRegression(C=variance, solver="newton-cholesky")
        for variance in classification.PRIOR_VARIANCES
    )
    return [model.fit(x, outcomes) for model in models][-1].predict_proba(x[:1])


def compare_methods(x, y) -> list:
    """Cross-validate 11 methods on 10 folds in log space. Unlike CML_COMPARE, it tunes only the penalties."""
    x, y = np.log(x), np.log(y)
    models = [
        linear_model.LinearRegression(),
        linear_model.RidgeCV(np.logspace(-4, 4, 20)),
        linear_model.LassoCV(),
        linear_model.ElasticNetCV(),
        linear_model.BayesianRidge(),
        LinearSVR(epsilon=0.15, random_state=0),
        KNeighborsRegressor(),
        DecisionTreeRegressor(max_depth=4),
        ensemble.RandomForestRegressor(500, max_features=2 / 3, min_samples_split=4),
        ensemble.GradientBoostingRegressor(),
        MLPRegressor(hidden_layer_sizes=(4,), activation="tanh", solver="lbfgs", alpha=0.1, random_state=0),
    ]
    folds = KFold(10, shuffle=True, random_state=0)
    return [(cross_val_predict(model, x, y, cv=folds), model.fit(x, y)) for model in map(_add_scaler, models)]
