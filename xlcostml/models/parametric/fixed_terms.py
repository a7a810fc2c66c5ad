"""Design columns for fixed coefficients whose terms the encoding omits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xlcostml.models.parametric.coefficient_names import find_coefficient
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.training_set import TrainingSet


def add_fixed_terms(design: Design, training_set: TrainingSet, names: Sequence[str]) -> Design:
    """Return `design`, which encodes `training_set`, with a column for each term in `names`.

    A constant driver or an absent level has no estimable coefficient, but a fixed one applies to new cases.
    If a reference level is fixed, the most frequent free level becomes the reference.
    """
    fixed_terms = [term for name in names if (term := find_coefficient(design, name)[1]) is not None]
    missing_terms = sorted(set(fixed_terms) - set(design.terms), key=lambda term: term.sort_key)
    if not missing_terms:
        return design
    encoding, terms = design.encoding, list(design.terms)
    reference_levels = list(encoding.reference_levels)
    for term in missing_terms:
        siblings = [index for index, other in enumerate(terms) if other.column_index == term.column_index]
        # The levels of a category stay adjacent, and keywords stay last.
        terms.insert(siblings[0] if siblings else len(terms) - len(encoding.keyword_keys), term)
        if term in reference_levels:
            reference_levels.remove(term)
            level_counts = {
                other: np.sum(column)
                for other, column in zip(design.terms, design.matrix.T, strict=True)
                if other.column_index == term.column_index and other not in fixed_terms
            }
            if level_counts:
                reference_levels.append(max(level_counts, key=level_counts.__getitem__))
                terms.remove(reference_levels[-1])
    fixed_columns = {term.column_index for term in missing_terms}
    encoding = replace(
        encoding,
        terms=tuple(terms),
        constant_terms=tuple(
            term for term in encoding.constant_terms if term.column_index not in fixed_columns
        ),
        reference_levels=tuple(reference_levels),
    )
    return replace(design, encoding=encoding, matrix=encoding.encode(training_set.drivers))
