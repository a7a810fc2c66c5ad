"""The scikit-learn estimators, which `xlcostml.models` exports.

Each combines a method with `Estimator`. Formulas use the methods alone, because importing scikit-learn would
nearly double their start-up time. The modules are separate so that only those with kernels import numba.
"""
