"""Multilayer perceptron regression."""
