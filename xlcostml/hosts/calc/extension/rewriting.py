"""Rewrites a document's formulas without affecting its undo history or modified flag."""

from __future__ import annotations

import re
from collections import defaultdict
from contextlib import contextmanager
from typing import Any, Iterable, Iterator

from .declarations import get_functions
from .formula_index import Formula, iter_formulas
from .formula_text import STRING_PATTERN, Span, apply_edits, parse_calls
from .references import get_array_range, get_range_address, resolve_reference

TABLE_SPECIFIER_PATTERN = re.compile(rf"{STRING_PATTERN}|(?<=\w)\[(#(?:all|data|headers|totals))\]")
# Read-only documents need the edits too, and adjusting row heights would trigger an early calculation.
EDIT_MODE_PROPERTIES = {"IsChangeReadOnlyEnabled": True, "IsAdjustHeightEnabled": False}


@contextmanager
def suspend_change_tracking(document: Any) -> Iterator[None]:
    """Hide edits to `document` from undo and the modified flag, and defer their calculation to exit."""
    was_modified, was_automatic = document.isModified(), document.isAutomaticCalculationEnabled()
    previous_properties = {name: document.getPropertyValue(name) for name in EDIT_MODE_PROPERTIES}
    undo = document.getUndoManager()
    undo.lock()
    document.addActionLock()
    document.enableAutomaticCalculation(False)
    for name, value in EDIT_MODE_PROPERTIES.items():
        document.setPropertyValue(name, value)
    try:
        yield
    finally:
        # Enable before repainting, or Calc shows an array's top-left value in the first cell that it paints.
        document.enableAutomaticCalculation(was_automatic)
        for name, value in previous_properties.items():
            document.setPropertyValue(name, value)
        document.removeActionLock()
        undo.unlock()
        if document.isModified() and not was_modified:
            document.setModified(False)


def find_unbound_names(document: Any) -> list[Any]:
    """Return the defined names in `document` that call an unbound CML_ function."""
    scopes = (document, *document.getSheets())
    return [name for scope in scopes for name in scope.NamedRanges if _is_unbound(name.getContent())]


def bind_functions(document: Any, names: Iterable[Any]) -> None:
    """Bind the CML_ calls in `document` and in `names`; Calc 7.4 does not when it loads an .xlsx."""
    formulas = {formula for formula in iter_formulas(document, "cml_") if _is_unbound(formula.text)}
    formulas.update(iter_formulas(document, "_xlfn.anchorarray("))
    _set_formulas(
        document, {formula: _bind_formula_text(document, formula.sheet, formula.text) for formula in formulas}
    )
    # Names go last, because setting one makes Calc recompile formulas from their text.
    for name in names:
        name.setContent(_bind_formula_text(document, "", name.getContent()))


def edit_formulas(document: Any, changes: Iterable[tuple[Formula, list[Span]]]) -> bool:
    """Apply `changes`, and return whether a formula changed. Protected array formulas are skipped."""
    edits: dict[Formula, list[Span]] = defaultdict(list)
    for formula, spans in changes:
        edits[formula] += spans
    return _set_formulas(
        document, {formula: apply_edits(formula.text, spans) for formula, spans in edits.items()}
    )


def _is_unbound(text: str) -> bool:
    return any(
        call.name == "SINGLE" or (call.name in get_functions() and not call.is_bound)
        for call in parse_calls(text)
    )


def _bind_formula_text(document: Any, sheet: str, text: str) -> str:
    edits = []
    for call in parse_calls(text):
        if call.name in get_functions():
            edits.append(Span(call.head.start, call.head.end, f"{call.name}("))
        elif call.name == "SINGLE":
            edits.append(Span(call.head.start, call.head.end, "("))
        elif call.name == "ANCHORARRAY" and sheet:
            # Calc has no spilling: B2# becomes the range that the array occupied when it was saved.
            anchor = resolve_reference(document, sheet, call.arguments[0].text)
            if anchor and anchor.area:
                array_range = get_array_range(anchor.area.get_cells(document))
                edits.append(Span(call.head.start, call.end, array_range.AbsoluteName))
    # Calc 7.4 reads Table[[#All]], but not Table[#All], which is how Excel saves it.
    return TABLE_SPECIFIER_PATTERN.sub(
        lambda match: f"[[{match[1].title()}]]" if match[1] else match[0], apply_edits(text, edits)
    )


def _set_formulas(document: Any, texts: dict[Formula, str]) -> bool:
    sheets = {sheet.getName(): sheet for sheet in document.getSheets()}
    has_changed, array_range = False, None
    for formula, text in sorted(texts.items()):
        if (
            array_range
            and (array_range.sheet, array_range.left) == (formula.sheet, formula.column)
            and formula.row <= array_range.bottom
        ):
            continue
        cell = sheets[formula.sheet].getCellByPosition(formula.column, formula.row)
        if cell.getFormula() != formula.text:
            continue
        if text.startswith("{"):
            array = get_array_range(cell)
            array_range = get_range_address(array)
            if not sheets[formula.sheet].isProtected():
                array.setArrayFormula(text[1:-1])
        else:
            cell.setFormula(text)
        has_changed |= cell.getFormula() != formula.text
    return has_changed
