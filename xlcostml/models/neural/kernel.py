"""Numba kernels for the network's loss, gradient and L-BFGS optimizer."""

from typing import NamedTuple

import numpy as np

from xlcostml.jit import compile_kernel, compile_subroutine
from xlcostml.tables.types import FloatArray, IndexArray

# The loop unrolling factor. Each layer's input count is zero-padded to a multiple of it.
STRIDE = 4
MAX_TRIAL_STEPS = 40

# Reassociation allows SIMD reductions. The order is fixed at compile time, so results are reproducible.
FASTMATH_FLAGS = {"reassoc", "contract", "nsz"}


class TrainingProblem(NamedTuple):
    """Training data and buffers. Rows are blocked along the last axis, so that inner loops vectorize.

    A layer's inputs are the previous layer's outputs, a constant 1 for the bias, and padding. The weights are
    one flat vector, ordered by layer, then node, then input.
    """

    # Shape (block, input, row). `row_weights` is 0 for the rows that pad the last block.
    inputs: FloatArray
    target: FloatArray
    row_weights: FloatArray
    # For each layer: its padded input count, node count and offset in the weight vector.
    layers: IndexArray
    # The L2 penalty of each weight; 0 for a bias.
    decay: FloatArray
    # Buffers of shape (layer, node, row): activations, and loss gradients with respect to pre-activations.
    outputs: FloatArray
    deltas: FloatArray


@compile_subroutine(fastmath=FASTMATH_FLAGS)
def _tanh(x: float) -> float:
    """Return tanh(`x`) as accurately as libm, in a form that vectorizes.

    It evaluates a continued fraction at x/16 and applies the double-angle formula four times.
    """
    x = min(max(x, -20.0), 20.0) * 0.0625
    s = x * x
    numerator = x * (135135.0 + s * (17325.0 + s * (378.0 + s)))
    denominator = 135135.0 + s * (62370.0 + s * (3150.0 + s * 28.0))
    numerator, denominator = 2 * numerator * denominator, numerator * numerator + denominator * denominator
    numerator, denominator = 2 * numerator * denominator, numerator * numerator + denominator * denominator
    numerator, denominator = 2 * numerator * denominator, numerator * numerator + denominator * denominator
    return 2 * numerator * denominator / (numerator * numerator + denominator * denominator)


@compile_subroutine(fastmath=FASTMATH_FLAGS)
def _dot(first: FloatArray, second: FloatArray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@compile_subroutine(fastmath=FASTMATH_FLAGS)
def compute_loss_and_gradient(problem: TrainingProblem, weights: FloatArray, gradient: FloatArray) -> float:
    """Return `(SSE + sum(decay * weights^2)) / 2`, and write its gradient to `gradient`."""
    inputs, target, row_weights, layers, decay, outputs, deltas = problem
    row_count, output_layer = inputs.shape[2], len(layers) - 1
    loss = 0.0
    for weight_index in range(len(weights)):
        gradient[weight_index] = decay[weight_index] * weights[weight_index]
        loss += gradient[weight_index] * weights[weight_index]
    for block in range(len(inputs)):
        for layer in range(output_layer + 1):
            layer_inputs = outputs[layer - 1] if layer else inputs[block]
            width, weight_index = layers[layer, 0], layers[layer, 2]
            for node in range(layers[layer, 1]):
                activations = outputs[layer, node]
                for row in range(row_count):
                    activations[row] = 0.0
                for i in range(0, width, STRIDE):
                    a = weights[weight_index]
                    b = weights[weight_index + 1]
                    c = weights[weight_index + 2]
                    d = weights[weight_index + 3]
                    for row in range(row_count):
                        activations[row] += (
                            a * layer_inputs[i, row]
                            + b * layer_inputs[i + 1, row]
                            + c * layer_inputs[i + 2, row]
                            + d * layer_inputs[i + 3, row]
                        )
                    weight_index += STRIDE
                if layer < output_layer:
                    for row in range(row_count):
                        activations[row] = _tanh(activations[row])
        for row in range(row_count):
            residual = outputs[output_layer, 0, row] - target[block, row]
            deltas[output_layer, 0, row] = weighted = residual * row_weights[block, row]
            loss += weighted * residual
        for layer in range(output_layer, -1, -1):
            layer_inputs = outputs[layer - 1] if layer else inputs[block]
            width, node_count, start = layers[layer, 0], layers[layer, 1], layers[layer, 2]
            weight_index = start
            for node in range(node_count):
                delta = deltas[layer, node]
                for i in range(0, width, STRIDE):
                    a = b = c = d = 0.0
                    for row in range(row_count):
                        a += delta[row] * layer_inputs[i, row]
                        b += delta[row] * layer_inputs[i + 1, row]
                        c += delta[row] * layer_inputs[i + 2, row]
                        d += delta[row] * layer_inputs[i + 3, row]
                    gradient[weight_index] += a
                    gradient[weight_index + 1] += b
                    gradient[weight_index + 2] += c
                    gradient[weight_index + 3] += d
                    weight_index += STRIDE
            for i in range(layers[layer - 1, 1] if layer else 0):
                delta = deltas[layer - 1, i]
                for row in range(row_count):
                    delta[row] = 0.0
                for node in range(node_count):
                    a = weights[start + node * width + i]
                    for row in range(row_count):
                        delta[row] += (
                            a * deltas[layer, node, row] * (1 - layer_inputs[i, row] * layer_inputs[i, row])
                        )
    return loss / 2


@compile_kernel(fastmath=FASTMATH_FLAGS)
def minimize_lbfgs(
    problem: TrainingProblem,
    weights: FloatArray,
    tolerance: float,
    max_evaluations: int,
    vector_buffer: FloatArray,
    scalar_buffer: FloatArray,
) -> bool:
    """Optimize `weights` in place by L-BFGS. Return whether the gradient norm reached `tolerance`.

    For a history of m steps, `vector_buffer` has shape (4 + 2m, weight count) and `scalar_buffer` (2, m).
    """
    weight_count, history_size = len(weights), scalar_buffer.shape[1]
    gradient = vector_buffer[0]
    direction = vector_buffer[1]
    trial = vector_buffer[2]
    trial_gradient = vector_buffer[3]
    weight_changes, gradient_changes = vector_buffer[4 : 4 + history_size], vector_buffer[4 + history_size :]
    curvatures, alphas = scalar_buffer[0], scalar_buffer[1]
    loss = compute_loss_and_gradient(problem, weights, gradient)
    evaluation_count, step_count = 1, 0
    scale = 0.5 / np.sqrt(_dot(gradient, gradient))
    while not _dot(gradient, gradient) <= tolerance * tolerance:
        for weight_index in range(weight_count):
            direction[weight_index] = -gradient[weight_index]
        oldest_step = max(step_count - history_size, 0)
        for step in range(step_count - 1, oldest_step - 1, -1):
            slot = step % history_size
            alpha = alphas[slot] = _dot(weight_changes[slot], direction) / curvatures[slot]
            for weight_index in range(weight_count):
                direction[weight_index] -= alpha * gradient_changes[slot, weight_index]
        for weight_index in range(weight_count):
            direction[weight_index] *= scale
        for step in range(oldest_step, step_count):
            slot = step % history_size
            alpha = alphas[slot] - _dot(gradient_changes[slot], direction) / curvatures[slot]
            for weight_index in range(weight_count):
                direction[weight_index] += alpha * weight_changes[slot, weight_index]

        # Bracketing line search for a step that satisfies the Wolfe conditions.
        slope, step_length, lower, upper = _dot(gradient, direction), 1.0, 0.0, -1.0
        evaluation_limit = min(evaluation_count + MAX_TRIAL_STEPS, max_evaluations)
        while True:
            if evaluation_count >= evaluation_limit:
                return False
            for weight_index in range(weight_count):
                trial[weight_index] = weights[weight_index] + step_length * direction[weight_index]
            trial_loss = compute_loss_and_gradient(problem, trial, trial_gradient)
            evaluation_count += 1
            if not trial_loss <= loss * (1 + 1e-13) + 1e-4 * step_length * slope:
                upper = step_length
            elif _dot(trial_gradient, direction) < 0.9 * slope:
                lower = step_length
            else:
                break
            step_length = 3 * step_length if upper < 0 else lower + 0.35 * (upper - lower)

        slot = step_count % history_size
        weight_change, gradient_change = weight_changes[slot], gradient_changes[slot]
        for weight_index in range(weight_count):
            weight_change[weight_index] = trial[weight_index] - weights[weight_index]
            gradient_change[weight_index] = trial_gradient[weight_index] - gradient[weight_index]
            weights[weight_index], gradient[weight_index] = trial[weight_index], trial_gradient[weight_index]
        curvatures[slot] = _dot(weight_change, gradient_change)
        scale = curvatures[slot] / _dot(gradient_change, gradient_change)
        loss = trial_loss
        step_count += 1
    return True
