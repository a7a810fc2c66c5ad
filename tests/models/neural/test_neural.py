"""Tests of the neural network, with scikit-learn as the reference."""

import numba
import numpy as np
import pytest
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler, scale

from tests.models.simulated_tables import compute_rmse, simulate_table
from xlcostml.errors import CellError
from xlcostml.models import Neural
from xlcostml.models.neural import model
from xlcostml.models.neural import search as network_search
from xlcostml.models.neural.kernel import compute_loss_and_gradient
from xlcostml.models.neural.network import Network, Trainer, build_weight_layout


@numba.njit
def evaluate_kernel_loss(problem, weights, gradient):
    """Call `compute_loss_and_gradient`, which has no Python wrapper."""
    return compute_loss_and_gradient(problem, weights, gradient)


def compute_objective(layers, inputs, target, decay):
    """Return the penalized loss of `layers`, computed with scikit-learn's forward pass."""
    reference = MLPRegressor(
        hidden_layer_sizes=[len(layer) for layer in layers[:-1]], activation="tanh"
    ).partial_fit(inputs, target)
    reference.coefs_ = [layer[:, :-1].T for layer in layers]
    reference.intercepts_ = [layer[:, -1] for layer in layers]
    assert Network(layers).predict(inputs) == pytest.approx(reference.predict(inputs))
    squared_weights = sum((weights**2).sum() for weights in reference.coefs_)
    return (((reference.predict(inputs) - target) ** 2).sum() + decay * squared_weights) / 2


@pytest.mark.parametrize(
    ("row_count", "input_count", "nodes", "weight_scale"),
    [(9, 3, (2,), 1), (300, 4, (5,), 15), (530, 2, (4, 3, 5), 1)],
)
def test_loss_matches_the_objective_and_gradient_matches_finite_differences(
    row_count, input_count, nodes, weight_scale
):
    rng = np.random.default_rng(0)
    inputs, target = rng.normal(size=(row_count, input_count)), rng.normal(size=row_count)
    layout = build_weight_layout(input_count, nodes)
    problem = Trainer(inputs, target).build_problem(nodes, 0.3)
    weights, direction, gradient = np.zeros((3, len(problem.decay)))
    for vector, magnitude in ((weights, weight_scale), (direction, 1)):
        for layer in layout.split_layers(vector):
            layer[:] = magnitude * rng.normal(size=layer.shape)
    loss, forward_loss, backward_loss = (
        compute_objective(layout.split_layers(weights + step * direction), inputs, target, 0.3)
        for step in (0, 1e-6, -1e-6)
    )
    assert evaluate_kernel_loss(problem, weights, gradient) == pytest.approx(loss, rel=1e-12)
    assert gradient @ direction == pytest.approx((forward_loss - backward_loss) / 2e-6, rel=1e-6)


def predict_with_sklearn(nodes, decay, drivers, cost, cases):
    scaler = StandardScaler().fit(drivers)
    reference = MLPRegressor(
        hidden_layer_sizes=nodes,
        activation="tanh",
        solver="lbfgs",
        alpha=decay,
        tol=1e-9,
        max_iter=5000,
        random_state=0,
    ).fit(scaler.transform(drivers), scale(cost))
    return cost.mean() + cost.std() * reference.predict(scaler.transform(cases))


def test_single_node_converges_to_the_sklearn_minimum():
    (drivers, cost), (cases, _) = simulate_table(80), simulate_table(50, seed=1)
    expected = np.exp(predict_with_sklearn((1,), 0.5, np.log(drivers), np.log(cost), np.log(cases)))
    assert Neural(1, 0.5, form="power").fit(drivers, cost).predict(cases) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("nodes", [(5,), (4, 3)])
def test_error_is_no_worse_than_sklearn(nodes):
    (drivers, cost), (cases, actual) = simulate_table(200), simulate_table(2000, seed=1)
    reference = predict_with_sklearn(nodes, 0.5, np.log(drivers), np.log(cost), np.log(cases))
    predictions = np.log(Neural(nodes, 0.5, form="power").fit(drivers, cost).predict(cases))
    assert compute_rmse(np.log(actual), predictions) < 1.02 * compute_rmse(np.log(actual), reference)


@pytest.mark.parametrize("settings", [{}, {"nodes": (6, 4), "decay": 0.01}])
def test_predictions_are_invariant_to_rounding_inputs_to_15_digits(settings):
    drivers, cost = simulate_table(25)
    drivers, truncate = drivers * np.pi, np.vectorize(lambda value: float(f"{value:.15g}"))
    expected = Neural(**settings).fit(drivers, cost).predict(drivers)
    assert Neural(**settings).fit(truncate(drivers), truncate(cost)).predict(drivers) == pytest.approx(
        expected, rel=1e-9
    )


def test_tuned_decay_increases_with_noise():
    sizes = np.arange(1.0, 21)[:, None]
    noiseless_model = Neural().fit(sizes, sizes[:, 0] ** 2)
    assert noiseless_model.predict([[10.5]])[0] == pytest.approx(10.5**2, rel=0.01)
    assert noiseless_model.settings_["decay"] < 0.01
    assert Neural(form="power").fit(*simulate_table(60, noise=2)).settings_["decay"] > 3


def test_deep_network_does_not_collapse_to_a_constant():
    drivers, cost = simulate_table(40)
    assert Neural((5, 5, 5, 5), form="power").fit(drivers, cost).score(drivers, cost) > 0.7


def test_non_convergence_raises_num_error(monkeypatch):
    monkeypatch.setattr(network_search, "MAX_EVALUATIONS", 5)
    with pytest.raises(CellError, match="did not converge") as failure:
        Neural().fit(*simulate_table(40))
    assert failure.value.code == "#NUM!"


def test_large_table_is_subsampled_with_a_warning(monkeypatch):
    monkeypatch.setattr(model, "MAX_TRAINING_ROWS", 50)
    assert "a sample of 50 of the 120 rows" in Neural().fit(*simulate_table(120)).get_warnings()[0]


def test_exceeding_the_work_limit_raises():
    with pytest.raises(CellError, match="would take too long"):
        Neural((100, 100)).fit(*simulate_table(5000))


def test_reported_settings_reproduce_the_default_fit():
    drivers, cost = simulate_table(90)
    default = Neural(form="power").fit(drivers, cost)
    refitted = Neural(form="power", **default.settings_).fit(drivers, cost)
    assert default.settings_["nodes"] == model.DEFAULT_NODES
    assert refitted.predict(drivers).tolist() == default.predict(drivers).tolist()
