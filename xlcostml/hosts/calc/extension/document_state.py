"""Per-document state, and the formula updates that run between recalculations."""

from __future__ import annotations

import time
from contextlib import contextmanager
from typing import Any, Iterable, Iterator

import unohelper
from com.sun.star.sheet.FormulaResult import ERROR
from com.sun.star.util import XModifyListener

from . import rewriting
from .formula_index import (
    Formula,
    FormulaIndex,
    build_large_range_edits,
    get_selected_formula,
    iter_formulas,
    search_formulas,
)
from .formula_text import parse_calls
from .office import ENGINE, schedule_callback
from .range_cache import RangeCache
from .references import convert_uno_address
from .text_interning import TextInterner

# Wrapping one formula may put errors in the range of the next, which then needs a wrapper too.
MAX_UPDATE_PASSES = 8
# Delay per second of update work: updates take at most a fifth of the time while a macro edits cells.
THROTTLE_RATIO = 4
MIN_DELAY_SECONDS = 0.02
# Entering a formula raises two modify events. The limit spares a macro that raises thousands in a row.
MAX_SELECTION_CHECKS = 4
NATIVE_SUFFIXES = (".ods", ".fods")

_DOCUMENT_STATES: dict[str, DocumentState] = {}


def get_document_state(document: Any) -> DocumentState:
    """Return the state of `document`, creating it on first use."""
    key = document.getPropertyValue("RuntimeUID")
    if key not in _DOCUMENT_STATES:
        _DOCUMENT_STATES[key] = DocumentState(document, key)
    return _DOCUMENT_STATES[key]


class DocumentState(unohelper.Base, XModifyListener):
    """Tracks changes to `document`, and wraps references and restores models when Calc is idle."""

    def __init__(self, document: Any, key: str) -> None:
        self.document = document
        # Whether a call failed because an argument of 0 may have been a blank cell.
        self.has_ambiguous_zero = False
        # The result of the latest call in this recalculation.
        self.latest_result: Any = None
        self.text_interner = TextInterner(document)
        self.range_cache = RangeCache(document)
        self._key = key
        self._formula_index: FormulaIndex | None = None
        self._has_calls = self._is_update_pending = self._is_updating = self._is_recalculating = (
            self._needs_recalculation
        ) = False
        self._unrecoverable_models: set[frozenset[str]] = set()
        self._next_update_time = 0.0
        self._selection_check_count = 0
        document.addModifyListener(self)

    @property
    def formula_index(self) -> FormulaIndex:
        """The index of the document's CML_ formulas, rebuilt after each change."""
        if self._formula_index is None:
            self._formula_index, self._has_calls = FormulaIndex(self.document), True
            self._schedule_idle_update()
        return self._formula_index

    def record_cache_miss(self, texts: frozenset[str]) -> None:
        """Schedule a recalculation to refit the models among `texts`, unless the last one failed to."""
        if self._is_recalculating:
            self._unrecoverable_models.add(texts)
        elif texts not in self._unrecoverable_models:
            self._needs_recalculation = True
            self._schedule_idle_update()

    def handle_open(self) -> None:
        """Bind and wrap the formulas of a document that has just been loaded or created."""
        names = rewriting.find_unbound_names(self.document)
        formulas = list(iter_formulas(self.document, "cml_"))
        if names or formulas:
            # Newer versions bind the calls in an .xlsx themselves, and keep its cached values.
            is_native_format = self.document.getURL().lower().endswith(NATIVE_SUFFIXES)
            self._needs_recalculation |= not is_native_format and any(
                call.is_bound for formula in formulas for call in parse_calls(formula.text)
            )
            with self._edit_document(formulas):
                rewriting.bind_functions(self.document, names)
                # Wrap before the first calculation, which unwrapped whole columns would slow.
                rewriting.edit_formulas(self.document, FormulaIndex(self.document).iter_wrap_edits({}))
            self._has_calls = self._is_update_pending = True
        self._formula_index = None
        self.run_pending_update()

    def run_pending_update(self) -> None:
        """Run the scheduled update now, if there is one."""
        if self._is_update_pending:
            self._is_update_pending = False
            self._update_formulas()

    def modified(self, _: Any) -> None:
        # The extension's own edits hold an action lock.
        if self._selection_check_count < MAX_SELECTION_CHECKS and not self.document.isActionLocked():
            if not self._selection_check_count:
                schedule_callback(self._reset_selection_check_count)
            self._selection_check_count += 1
            self._wrap_entered_formula()
        self._formula_index = None
        if self.range_cache.release_ranges():
            self._recalculate_document()
        self._schedule_idle_update()

    def disposing(self, _: Any) -> None:
        _DOCUMENT_STATES.pop(self._key, None)

    def _reset_selection_check_count(self) -> None:
        self._selection_check_count = 0

    def _wrap_entered_formula(self) -> None:
        """Wrap large ranges in the selected formula. Calc reports an entry before it calculates it."""
        formula = get_selected_formula(self.document)
        if formula and (edits := build_large_range_edits(self.document, formula)):
            with self._edit_document([formula]):
                rewriting.edit_formulas(self.document, [(formula, edits)])

    def _schedule_idle_update(self) -> None:
        if not (self._is_update_pending or self._is_updating):
            self._is_update_pending = True
            delay_seconds = self._next_update_time - time.monotonic()
            schedule_callback(
                self._run_idle_update, delay_seconds if delay_seconds > MIN_DELAY_SECONDS else 0
            )

    def _run_idle_update(self) -> None:
        # LibreOffice handles events while it loads, and a document has no view until it is loaded.
        if self._key in _DOCUMENT_STATES and self.document.getCurrentController():
            self.run_pending_update()

    def _update_formulas(self) -> None:
        self._is_updating = True
        try:
            for _ in range(MAX_UPDATE_PASSES):
                has_wrapped = self._wrap_references()
                self._needs_recalculation |= self.range_cache.release_ranges()
                if self._needs_recalculation or (has_wrapped and self.has_ambiguous_zero):
                    self._recalculate_document()
                elif not has_wrapped:
                    break
        finally:
            self._is_updating = False
            self._formula_index = self.latest_result = None
            ENGINE.reset_failure_state()

    def _wrap_references(self) -> bool:
        """Apply the wrapper and interning edits that are needed, and return whether a formula changed."""
        error_cells = {sheet.getName(): sheet.queryFormulaCells(ERROR) for sheet in self.document.getSheets()}
        start_time = time.monotonic()
        # Calc never calls a function whose range holds an error, so a document may have such calls only.
        if not self._has_calls and not any(
            any(search_formulas(*cells, "cml_")) for cells in error_cells.items()
        ):
            edits = []
        else:
            errors = {
                sheet: [convert_uno_address(sheet, address) for address in cells.getRangeAddresses()]
                for sheet, cells in error_cells.items()
            }
            edits = [
                *self.formula_index.iter_wrap_edits(errors),
                *self.text_interner.iter_edits(self.formula_index.formulas),
            ]
        self._next_update_time = time.monotonic() + THROTTLE_RATIO * (time.monotonic() - start_time)
        if not edits:
            return False
        with self._edit_document(formula for formula, _ in edits):
            return rewriting.edit_formulas(self.document, edits)

    @contextmanager
    def _edit_document(self, formulas: Iterable[Formula]) -> Iterator[None]:
        """Suspend change tracking for edits to `formulas`. In manual mode, calculate them afterwards."""
        is_automatic = self.document.isAutomaticCalculationEnabled()
        with rewriting.suspend_change_tracking(self.document):
            yield
            self._formula_index = None
            if not is_automatic:
                # An edited formula shows 0 until it is calculated, which reading it does in automatic mode.
                self.document.enableAutomaticCalculation(True)
                sheets = self.document.getSheets()
                for sheet, row, column, _ in formulas:
                    sheets.getByName(sheet).getCellByPosition(column, row).getValue()

    def _recalculate_document(self) -> None:
        """Recalculate every formula. This needs no edit, so it works on protected sheets."""
        was_modified = self.document.isModified()
        self._needs_recalculation = self.has_ambiguous_zero = False
        self._is_recalculating, self._unrecoverable_models = True, set()
        try:
            self.document.calculateAll()
        finally:
            self._is_recalculating = False
        if self.document.isModified() and not was_modified:
            self.document.setModified(False)
