"""Rank correlation between WBS elements: reading a matrix, repairing it and factoring it."""

from collections.abc import Sequence

import numpy as np

from xlcostml.errors import CellError, InputError
from xlcostml.tables.names import find_name_index, format_quoted, format_quoted_list, normalize_text
from xlcostml.tables.parsing.cells import BLANK, PLACEHOLDER, format_cell_text, parse_cell
from xlcostml.tables.parsing.numbers import parse_number
from xlcostml.tables.types import Cell, FloatArray, Rows

MAX_REPAIR_STEP_COUNT = 500
REPAIR_TOLERANCE = 1e-8
# Rounding leaves the eigenvalues of a singular matrix slightly negative.
MIN_VALID_EIGENVALUE = -1e-10
# The size of the perturbation that separates equal eigenvalues.
TIE_BREAK_SCALE = 1e-3


def check_correlation(value: float, location: str) -> float:
    """Return `value`, or raise an error that names `location` if it is not a correlation."""
    if not -1 <= value <= 1:
        raise InputError(f"{location} is {value:g}, but a correlation must be from -1 to 1, such as 0.3.")
    return value


def read_correlation_matrix(rows: Rows, labels: Sequence[Sequence[str]], names: Sequence[str]) -> FloatArray:
    """Return the matrix in `rows` for the variables that `labels` names, each by one or more names.

    The first row and the first column of `rows` hold labels from `names`. One triangle may be blank.
    """
    names_by_key = {normalize_text(name): name for name in names}

    def index_labels(cells: Sequence[Cell]) -> list[int]:
        index_by_name: dict[str, int] = {}
        for index, cell in enumerate(cells[1:], 1):
            if text := format_cell_text(cell):
                name = (
                    names_by_key.get(normalize_text(text)) or names[find_name_index(text, names, "element")]
                )
                if index_by_name.setdefault(name, index) != index:
                    raise InputError(f"correlation lists {format_quoted(name)} twice. Keep one.")
        if missing := [aliases[0] for aliases in labels if index_by_name.keys().isdisjoint(aliases)]:
            raise InputError(f"correlation needs a row and a column for {format_quoted_list(missing)}.")
        return [next(index_by_name[name] for name in aliases if name in index_by_name) for aliases in labels]

    if len(rows) < 2 or all(isinstance(cell, int | float) for cell in rows[0]):
        raise InputError(
            "correlation must be one number, or a matrix with element names in its first row and column."
        )
    row_indexes, column_indexes = (
        index_labels([row[0] if row else None for row in rows]),
        index_labels(rows[0]),
    )
    cells = [[rows[i][j] if j < len(rows[i]) else None for j in column_indexes] for i in row_indexes]
    matrix = np.array([[_parse_entry(cell) for cell in row] for row in cells]).reshape(
        len(labels), len(labels)
    )
    return _complete_matrix(matrix, [aliases[0] for aliases in labels])


def compute_nearest_correlation(matrix: FloatArray) -> FloatArray:
    """Return the correlation matrix nearest to the symmetric `matrix` (Higham, 2002)."""
    unit_diagonal, correction = matrix, np.zeros_like(matrix)
    for _ in range(MAX_REPAIR_STEP_COUNT):
        # Alternating projections with Dykstra's correction.
        residual = unit_diagonal - correction
        semidefinite = _apply_to_eigenvalues(residual, power=1)
        correction = semidefinite - residual
        unit_diagonal = semidefinite + np.diag(1 - np.diag(semidefinite))
        if np.abs(1 - np.diag(semidefinite)).max() < REPAIR_TOLERANCE:
            break
    scale = np.sqrt(np.diag(semidefinite))
    return np.asarray(semidefinite / np.outer(scale, scale))


def factor_rank_correlation(rank_matrix: FloatArray) -> tuple[FloatArray, float]:
    """Return the symmetric square root of the normal copula's correlation matrix for `rank_matrix`.

    The second result is the largest change to `rank_matrix` that its repair needed, or 0.
    """
    matrix, largest_change = 2 * np.sin(np.pi / 6 * rank_matrix), 0.0
    if len(matrix) and np.linalg.eigvalsh(matrix)[0] < MIN_VALID_EIGENVALUE:
        matrix = compute_nearest_correlation(matrix)
        largest_change = float(np.abs(6 / np.pi * np.arcsin(matrix / 2) - rank_matrix).max())
    return _apply_to_eigenvalues(matrix, power=0.5), largest_change


def compute_principal_loadings(square_root: FloatArray, spreads: FloatArray) -> FloatArray:
    """Rotate the factor `square_root` to the principal components of the elements and their sum.

    `spreads` are the elements' relative standard deviations. Every rotation is an exact factor, so they
    affect only the sampling error.
    """
    scaled = np.vstack([spreads[:, None] * square_root, spreads @ square_root])
    # LAPACK builds choose different signs, and different bases for equal eigenvalues, unless perturbed.
    ramp = np.sqrt(np.linspace(0.1, 1, len(spreads)))
    _, eigenvectors = np.linalg.eigh(scaled.T @ scaled + np.diag(TIE_BREAK_SCALE * ramp))
    eigenvectors *= np.where(eigenvectors.T @ ramp**3 < 0, -1, 1)
    return np.asarray(square_root @ eigenvectors[:, ::-1])


def _apply_to_eigenvalues(matrix: FloatArray, power: float) -> FloatArray:
    """Return `matrix` with its positive eigenvalues raised to `power`, and the others set to 0."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    positive_part = np.where(eigenvalues > -MIN_VALID_EIGENVALUE, eigenvalues, 0)
    return np.asarray((eigenvectors * positive_part**power) @ eigenvectors.T)


def _parse_entry(cell: Cell) -> float:
    """Return the number in `cell`, or NaN if it is blank."""
    if type(cell) is float:
        return cell
    kind, cell, number = parse_cell(cell)
    if isinstance(cell, CellError):
        raise CellError(cell.code, f"correlation contains {cell.code}. Correct that cell.")
    if kind in (BLANK, PLACEHOLDER) or number == number:
        return number
    if (parsed := parse_number(str(cell))) is None:
        raise InputError(f"correlation contains {format_quoted(cell)}, which is not a number.")
    return parsed


def _complete_matrix(matrix: FloatArray, names: Sequence[str]) -> FloatArray:
    """Return `matrix` with its blanks filled by symmetry, or raise an error that names a faulty pair."""
    identity = np.eye(len(names), dtype=bool)
    matrix = np.where(np.isnan(matrix), np.where(identity, 1, matrix.T), matrix)
    for is_faulty, problem in (
        (np.isnan(matrix), "is blank. Enter it, or 0 for none"),
        (np.abs(matrix) > 1, "is outside -1 to 1. Enter a fraction such as 0.3"),
        (identity & (matrix != 1), "is not 1. Enter 1"),
        (np.abs(matrix - matrix.T) > 1e-9, "differs across the diagonal. Make both equal, or clear one"),
    ):
        for pair in np.argwhere(is_faulty)[:1]:
            raise InputError(f"The correlation of {format_quoted_list([names[i] for i in pair])} {problem}.")
    return matrix
