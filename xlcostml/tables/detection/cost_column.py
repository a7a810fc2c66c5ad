"""Detect the cost column."""

import re
from collections.abc import Sequence

from xlcostml.errors import CellError, InputError
from xlcostml.tables.detection.header_keywords import (
    NUMBERING_WORDS,
    CostScore,
    is_actual_cost_header,
    is_sequence_header,
    is_size_header,
    score_cost_header,
    tokenize_header,
)
from xlcostml.tables.detection.identifiers import has_malformed_numbers, is_id_column, is_name_column
from xlcostml.tables.detection.statistics import is_counter
from xlcostml.tables.names import format_quoted_list
from xlcostml.tables.numeric_columns import is_numeric_column
from xlcostml.tables.parsing.cells import DATE, ERROR, TEXT_DATE, WORD
from xlcostml.tables.region import TableRegion

_OUTPUT_GROUP = re.compile(r"(outputs?|targets?|responses?|dependent)( variables?)?$", re.IGNORECASE)


def detect_cost_column(
    region: TableRegion, candidates: Sequence[int], *, is_required: bool = True
) -> int | None:
    """Return the index of the cost column among `candidates`, or raise if it is ambiguous.

    Unless `is_required`, return None when no single header clearly names a cost.
    """
    headers = region.headers
    if marked := [index for index in candidates if headers[index].has_cost_mark]:
        return marked[0]
    numeric_indexes = [index for index in candidates if _can_be_cost(region, index)]
    numeric_indexes = [
        index for index in numeric_indexes if index not in region.detached_columns
    ] or numeric_indexes
    scores = _score_cost_candidates(region, candidates, numeric_indexes)
    best_score = max(scores.values(), default=CostScore.NONE)
    # Only the word "Cost" alone outranks a STRONG header, and "Total cost" ties even with that.
    tied_indexes = [
        index
        for index, score in scores.items()
        if score == best_score
        or (best_score > CostScore.STRONG and is_actual_cost_header(headers[index].label))
    ]
    if best_score >= CostScore.STRONG and len(tied_indexes) == 1:
        return tied_indexes[0] if is_required or tied_indexes[0] in numeric_indexes else None
    if not is_required:
        return None
    if best_score >= CostScore.STRONG:
        raise _make_ambiguous_cost_error(region, tied_indexes)
    if not numeric_indexes:
        raise InputError(
            "The data has no column of numbers that could be the cost. Include it, or name it with cost=."
        )
    first_index = numeric_indexes[0]
    if not best_score:
        return _find_y_column(region, numeric_indexes) or first_index
    if tied_indexes == [first_index] or (
        len(tied_indexes) == 1
        and best_score == CostScore.LIKELY
        and is_size_header(headers[first_index].label)
    ):
        return tied_indexes[0]
    raise _make_ambiguous_cost_error(region, sorted({first_index, *tied_indexes}))


def _can_be_cost(region: TableRegion, column_index: int) -> bool:
    column, header = region.columns[column_index], region.headers[column_index]
    if not is_numeric_column(column, header) and (ERROR not in column.kinds or WORD in column.kinds):
        return False
    if 2 * column.count_kinds(DATE, TEXT_DATE) > len(column.kinds) or is_sequence_header(header.label):
        return False
    is_named = score_cost_header(header.label_with_unit) or header.label in ("y", "Y")
    if region.header_row_indexes and not is_named and is_counter(column.values):
        return False
    is_numbered = not NUMBERING_WORDS.isdisjoint(tokenize_header(header.label)[-1:])
    return not is_numbered and not (region.header_row_indexes and is_id_column(column, header))


def _score_cost_candidates(
    region: TableRegion, candidates: Sequence[int], numeric_indexes: list[int]
) -> dict[int, CostScore]:
    """Return the header score of each candidate, by column index."""
    headers = region.headers
    scores = {index: score_cost_header(headers[index].label_with_unit) for index in numeric_indexes}
    if max(scores.values(), default=0) >= CostScore.STRONG:
        return scores
    # If the column headed as the cost is empty or unreadable, a driver must not become the cost.
    for index in candidates:
        column, header = region.columns[index], headers[index]
        score = score_cost_header(header.label_with_unit)
        is_category = (
            bool(column.words)
            and not is_name_column(column, header)
            and not has_malformed_numbers(column, header)
        )
        if index not in scores and score >= (CostScore.EXACT_WITH_UNIT if is_category else CostScore.STRONG):
            scores[index] = score
    if max(scores.values(), default=0) >= CostScore.LIKELY:
        return scores
    outputs = {
        index: CostScore.STRONG for index in numeric_indexes if _OUTPUT_GROUP.match(headers[index].group)
    }
    return outputs or {
        index: min(CostScore.STRONG, score_cost_header(headers[index].full_label))
        for index in numeric_indexes
    }


def _find_y_column(region: TableRegion, numeric_indexes: list[int]) -> int | None:
    """Return the column headed y if all the other numeric columns are headed x, x1, x2 and so on."""
    others = [
        index for index in numeric_indexes if not re.fullmatch(r"[xX]_?\d*", region.headers[index].label)
    ]
    return others[0] if len(others) == 1 and region.headers[others[0]].label in ("y", "Y") else None


def _make_ambiguous_cost_error(region: TableRegion, tied_indexes: list[int]) -> CellError:
    names = [region.headers[index].name for index in tied_indexes]
    return InputError(
        f"The cost could be {format_quoted_list(names, 'or')}. Say which with the option cost={names[0]} "
        "(on the command line, --cost)."
    )
