"""Indexes a document's CML_ formulas, to recover the type information that Calc drops from arguments.

Calc passes plain values and does not identify the calling cell: a blank cell arrives as 0, TRUE as 1 and a
date as a number. The formula text resolves these when all possible callers agree. A reference needs the
wrapper function when they disagree, or when Calc would skip the call or take seconds to pass the range.

The index is built during a recalculation, so it must not read any formula's result.
"""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cached_property
from typing import Any, Iterator, NamedTuple, Tuple

from com.sun.star.sheet.CellFlags import FORMULA

from .declarations import get_transfer_mode
from .formula_text import (
    STRING_PATTERN,
    Span,
    build_wrap_edits,
    parse_calls,
    parse_single_call,
    unwrap_argument,
)
from .reading import MAX_UNTRIMMED_CELLS, FormatRegion, clip_regions, find_format_regions
from .references import (
    RangeAddress,
    ResolvedReference,
    convert_uno_address,
    get_range_address,
    resolve_reference,
)

# A function name and an argument index.
ParameterKey = Tuple[str, int]

NONZERO_LITERAL_PATTERN = re.compile(rf"{STRING_PATTERN}|-?[0.]*[1-9][\d.]*(?:E[-+]?\d+)?%?|\{{.*[;|].*\}}")


class Formula(NamedTuple):
    """The address and text of a formula cell."""

    sheet: str
    row: int
    column: int
    text: str


class ArgumentUse(NamedTuple):
    """One argument of one call in a formula."""

    formula: Formula
    span: Span
    reference: ResolvedReference | None
    is_wrapped: bool

    @property
    def area(self) -> RangeAddress | None:
        """The referenced range, if it is known exactly."""
        return self.reference.area if self.reference and self.reference.is_exact else None


def search_formulas(sheet: str, cells: Any, search_text: str) -> Iterator[Formula]:
    """Yield the formulas in `cells` that contain `search_text`; an array formula once per cell."""
    if not cells.hasElements():
        return
    search = cells.createSearchDescriptor()
    search.setSearchString(search_text)
    for block in (cells.findAll(search) or ()) if search_text else cells:
        area = convert_uno_address(sheet, block.getRangeAddress())
        for row, texts in enumerate(block.getFormulaArray(), area.top):
            for column, text in enumerate(texts, area.left):
                yield Formula(sheet, row, column, text)


def iter_formulas(document: Any, search_text: str = "") -> Iterator[Formula]:
    """Yield the formulas in `document` that contain `search_text`."""
    for sheet in document.getSheets():
        yield from search_formulas(sheet.getName(), sheet.queryContentCells(FORMULA), search_text)


def get_selected_formula(document: Any) -> Formula | None:
    """Return the contents of the first selected cell in `document`, or None unless one range is selected."""
    selection = document.getCurrentSelection()
    if not hasattr(selection, "getRangeAddress"):
        return None
    area = get_range_address(selection)
    return Formula(area.sheet, area.top, area.left, selection.getCellByPosition(0, 0).getFormula())


def build_large_range_edits(document: Any, formula: Formula) -> list[Span]:
    """Return edits that wrap the arguments in `formula` that are too large for Calc to copy quickly."""
    calls = [call for call in parse_calls(formula.text) if call.is_declared and call.is_bound]
    edits = []
    for span in (span for call in calls for span in call.arguments):
        reference = resolve_reference(document, formula.sheet, span.text)
        if reference and reference.area and reference.area.cell_count > MAX_UNTRIMMED_CELLS:
            edits += build_wrap_edits(span)
    return edits


class FormulaIndex:
    """A lazy index of the CML_ formulas in `document`, valid until the document changes."""

    def __init__(self, document: Any) -> None:
        self._document = document
        self._format_regions: dict[str, list[FormatRegion]] = {}
        self._layouts: dict[ParameterKey, dict[tuple[int, int], tuple[FormatRegion, ...]] | None] = {}
        self._zero_classes: dict[ParameterKey, str] = {}
        self._contents: dict[RangeAddress, str] = {}

    @cached_property
    def formulas(self) -> list[Formula]:
        """The formulas that contain a CML_ name."""
        return list(iter_formulas(self._document, "cml_"))

    @cached_property
    def uses(self) -> dict[ParameterKey, list[ArgumentUse]]:
        """Every argument of every CML_ call, by parameter."""
        uses = defaultdict(list)
        references: dict[tuple[str, str], ResolvedReference | None] = {}
        for formula in self.formulas:
            for call in parse_calls(formula.text):
                if not call.is_declared:
                    continue
                for argument_index, span in enumerate(call.arguments):
                    key = formula.sheet, unwrap_argument(span.text)
                    if key not in references:
                        references[key] = resolve_reference(self._document, *key)
                    if span.text:
                        uses[call.name, argument_index].append(
                            ArgumentUse(formula, span, references[key], key[1] != span.text)
                        )
        return dict(uses)

    def classify_zero(self, parameter: ParameterKey) -> str:
        """Return what a scalar 0 passed to `parameter` represents: "zero", "blank" or "either"."""
        if parameter not in self._zero_classes:
            contents = {self._classify_content(use) for use in self._get_unwrapped_uses(parameter)}
            self._zero_classes[parameter] = (
                "zero" if "blank" not in contents else "either" if "zero" in contents else "blank"
            )
        return self._zero_classes[parameter]

    def get_layouts(self, parameter: ParameterKey) -> dict[tuple[int, int], tuple[FormatRegion, ...]] | None:
        """Return the Boolean and date regions by argument shape, or None if a shape is ambiguous."""
        if parameter not in self._layouts:
            uses = self._get_unwrapped_uses(parameter)
            areas = {use.area for use in uses}
            shape_layouts = {(area.shape, self._get_layout(area)) for area in areas if area}
            is_unambiguous = len(dict(shape_layouts)) == len(shape_layouts) and None not in areas
            self._layouts[parameter] = dict(shape_layouts) if is_unambiguous else None
        return self._layouts[parameter]

    def iter_wrap_edits(self, errors: dict[str, list[RangeAddress]]) -> Iterator[tuple[Formula, list[Span]]]:
        """Yield the edits for arguments that need the wrapper. `errors` holds error ranges by sheet."""
        for parameter in self.uses:
            for use in self._get_unwrapped_uses(parameter):
                needs_wrapper = use.reference and self._needs_wrapper(
                    parameter, use, use.reference.area, errors
                )
                if needs_wrapper or (
                    get_transfer_mode(*parameter) == "failure" and parse_single_call(use.span.text)
                ):
                    yield use.formula, build_wrap_edits(use.span)

    def _needs_wrapper(
        self,
        parameter: ParameterKey,
        use: ArgumentUse,
        area: RangeAddress | None,
        errors: dict[str, list[RangeAddress]],
    ) -> bool:
        if area is None or get_transfer_mode(*parameter) == "addresses":
            return True
        if area.cell_count > MAX_UNTRIMMED_CELLS:
            return True
        # Calc propagates a single cell's error, but shows Err:504 for an error inside a range.
        propagates_errors = area.cell_count == 1 and get_transfer_mode(*parameter) != "failure"
        if not propagates_errors and any(map(area.intersect, errors.get(area.sheet, ()))):
            return True
        if self._classify_content(use) == "blank":
            return self.classify_zero(parameter) == "either"
        return self.get_layouts(parameter) is None and bool(self._get_layout(area))

    def _get_unwrapped_uses(self, parameter: ParameterKey) -> list[ArgumentUse]:
        return [use for use in self.uses.get(parameter, ()) if not use.is_wrapped]

    def _get_layout(self, area: RangeAddress) -> tuple[FormatRegion, ...]:
        if area.sheet not in self._format_regions:
            sheet = self._document.getSheets().getByName(area.sheet)
            self._format_regions[area.sheet] = find_format_regions(self._document, area.sheet, sheet)
        return clip_regions(area, self._format_regions[area.sheet])

    def _classify_content(self, use: ArgumentUse) -> str:
        """Classify the argument `use` as "blank", possibly "zero", or "other"."""
        area = use.area
        if area is None:
            return "other" if NONZERO_LITERAL_PATTERN.fullmatch(use.span.text) else "zero"
        if area.cell_count > 1:
            return "other"
        if area not in self._contents:
            cell_text = area.get_cells(self._document).getFormulaArray()[0][0]
            may_be_zero = cell_text == "0" or cell_text.startswith(("=", "{="))
            self._contents[area] = "zero" if may_be_zero else "other" if cell_text else "blank"
        return self._contents[area]
