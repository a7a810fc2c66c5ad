"""Read a work breakdown structure from cells, by its headers."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import date
from functools import lru_cache
from itertools import islice

from xlcostml.errors import CellError, InputError
from xlcostml.risk.estimates import CaseEstimate
from xlcostml.risk.wbs import TOTAL, Element, ElementValue, Wbs, get_point, matches_sum
from xlcostml.tables.grid import is_blank_row
from xlcostml.tables.limits import require_at_most
from xlcostml.tables.names import format_quoted, format_suggestion, normalize_name, normalize_text
from xlcostml.tables.parsing.cells import BLANK, ERROR, NUMBER, PLACEHOLDER, format_cell_text, parse_cell
from xlcostml.tables.parsing.numbers import parse_number, parse_number_text
from xlcostml.tables.parsing.uncertain import UncertainValue, parse_uncertain_text
from xlcostml.tables.types import Cell, Rows

# Returns the estimate that a CML_ESTIMATE cell stands for, or None for other text.
EstimateResolver = Callable[[str], CaseEstimate | None]
Record = dict[str, Cell]

MAX_ELEMENTS = 1_000
MAX_HEADER_SEARCH_ROWS = 20
_HEADER_NAMES = {
    "Element": ("element", "wbselement", "elementname"),
    "Parent": ("parent", "parentelement"),
    "WBS": ("wbs", "wbscode", "wbsnumber", "wbsno", "wbs#", "wbsid"),
    "Estimate": ("estimate", "pointestimate"),
    "Low": ("low", "min", "minimum", "optimistic"),
    "Likely": ("likely", "mostlikely", "mode"),
    "High": ("high", "max", "maximum", "pessimistic"),
    "Factor of": ("factorof",),
    "Probability": ("probability", "prob", "likelihood", "chance"),
}
_ROLE_BY_HEADER = {header: role for role, headers in _HEADER_NAMES.items() for header in headers}
_WHOLE_WORD = r"(?:grand|overall|program|programme|project|mission|wbs|estimated?|costs?|budget)"
_TOTAL_NAME = re.compile(
    rf"(?:{_WHOLE_WORD} )*(?:totals?|totale|totaal|sum|summe|gesamt)(?: {_WHOLE_WORD})*(?: ?\(.*\))?\W*"
)
_SUBTOTAL_WORD = re.compile(r"\bsub.?totals?\b")
_TOTAL_WORD = re.compile(r"\b(?:sub.?)?(?:totals?|totale|totaal|sum|summe|gesamt)\b")


def read_wbs(rows: Rows, resolve_estimate: EstimateResolver) -> Wbs:
    """Return the WBS in `rows`. An error names the row that causes it."""
    records = _read_records(rows)
    names = [format_cell_text(record["Element"]) for record in records]
    name_by_key = {"total": TOTAL} | _index_names(names)

    def find_element(text: str, role: str) -> str:
        if (name := name_by_key.get(normalize_text(text))) is None:
            raise InputError(
                f"{role} is {format_quoted(text)}, which is no element. {format_suggestion(text, names)}"
            )
        return name

    outline_parents = _find_outline_parents(records, names)
    elements = []
    for name, record in zip(names, records, strict=True):
        try:
            parent = (
                find_element(format_cell_text(record["Parent"]), "Parent") if "Parent" in record else None
            )
            bases = format_cell_text(record.get("Factor of"))
            base_names = [bases] if normalize_text(bases) in name_by_key else re.split("[,;]", bases)
            elements.append(
                Element(
                    name,
                    parent or outline_parents.get(name, TOTAL),
                    _read_value(record, resolve_estimate),
                    tuple(sorted({find_element(base, "Factor of") for base in base_names if base.strip()})),
                    _read_probability(record),
                )
            )
        except CellError as error:
            # The class tells a host whether to recalculate the model cells.
            raise error.with_reason(f"In the row {format_quoted(name)}: {error.reason}") from None
    return Wbs({element.name: element for element in _merge_total_row(elements)})


def list_element_names(rows: Rows, row_indexes: Collection[int]) -> list[str]:
    """Return the names of the elements of the WBS `rows` that are at `row_indexes`."""
    header_index, column_by_role = find_wbs_header(rows)
    selected_rows = (rows[index] for index in sorted(row_indexes) if header_index < index < len(rows))
    cells = (cell for row in selected_rows for cell in row[column_by_role["Element"] :][:1])
    return [name for cell in cells if (name := format_cell_text(cell))]


@lru_cache(maxsize=1024)
def _find_role(header: str) -> str | None:
    """Return the column role of `header`, which may end with a unit in brackets."""
    return _ROLE_BY_HEADER.get(normalize_name(re.sub(r"[(\[].*|[.:%]\s*$", "", header)))


def _read_records(rows: Rows) -> list[Record]:
    """Return the non-blank cells of each row below the header, by column role."""
    header_index, column_by_role = find_wbs_header(rows)
    records = []
    for row_number, row in enumerate(rows[header_index + 1 :], header_index + 2):
        record: Record = {}
        for role, column_index in column_by_role.items():
            kind, cell, _ = parse_cell(row[column_index] if column_index < len(row) else None)
            if kind not in (BLANK, PLACEHOLDER):
                record[role] = cell
        if isinstance(error := record.get("Element"), CellError):
            raise CellError(
                error.code, f"The Element in row {row_number} of wbs is {error.code}. Correct it."
            )
        if "Element" in record:
            records.append(record)
        elif record.keys() - {"WBS", "Parent"}:
            raise InputError(f"Row {row_number} of wbs has values but no Element. Name it, or name it Total.")
    require_at_most(len(records), MAX_ELEMENTS, "elements")
    if not records:
        raise InputError("wbs has no elements below its header row. Add at least one.")
    return records


def find_wbs_header(rows: Rows) -> tuple[int, dict[str, int]]:
    """Return the index of the header row in `rows`, and the column index of each role."""
    filled_rows = ((index, row) for index, row in enumerate(rows) if not is_blank_row(row))
    for row_index, row in islice(filled_rows, MAX_HEADER_SEARCH_ROWS):
        roles = [_find_role(cell) if isinstance(cell, str) else None for cell in row]
        if "Element" in roles and ("Estimate" in roles or "Likely" in roles):
            if repeated_role := next((role for role in roles if role and roles.count(role) > 1), None):
                raise InputError(f"wbs has two columns that are read as {repeated_role}. Rename one.")
            return row_index, {role: index for index, role in enumerate(roles) if role}
    raise InputError(
        "wbs needs a header row with Element, and with Estimate or with Low, Likely and High. It may also "
        "have Parent or WBS, Factor of, and Probability."
    )


def _index_names(names: Sequence[str]) -> dict[str, str]:
    name_by_key: dict[str, str] = {}
    for name in names:
        if normalize_text(name) in name_by_key:
            raise InputError(f"Two rows have the Element {format_quoted(name)}. Give each a unique name.")
        name_by_key[normalize_text(name)] = name
    return name_by_key


def _find_outline_parents(records: Sequence[Record], names: Sequence[str]) -> dict[str, str]:
    """Return the parent of each element that has an outline code and no Parent."""
    name_by_code: dict[tuple[str, ...], str] = {}
    for name, record in zip(names, records, strict=True):
        if (cell := record.get("WBS")) is None or "Parent" in record:
            continue
        code = tuple(re.sub(r"(?:[.,]0+)*\.?$", "", format_cell_text(cell)).replace(",", ".").split("."))
        if isinstance(cell, date | CellError):
            raise InputError(
                f"The WBS code of {format_quoted(name)} is {format_cell_text(cell)}. Enter it as text."
            )
        if (other_name := name_by_code.setdefault(code, name)) != name:
            raise InputError(
                f"{format_quoted(other_name)} and {format_quoted(name)} both have the WBS code "
                f"{'.'.join(code)}. Give each its own code, entered as text: as a number, 1.10 is 1.1."
            )
    # An outline may be one branch of a larger one, without the row of that branch.
    root_code = min(name_by_code, key=len, default=())[:-1]
    is_branch = all(code[: len(root_code)] == root_code for code in name_by_code)
    parents = {}
    for code, name in name_by_code.items():
        if code[:-1] in name_by_code:
            parents[name] = name_by_code[code[:-1]]
        elif len(code) > 1 and not (is_branch and code[:-1] == root_code):
            raise InputError(
                f"{format_quoted(name)} has the WBS code {'.'.join(code)}, but no row has its parent's code, "
                f"{'.'.join(code[:-1])}. Add that row, or enter the codes as text."
            )
    return parents


def _read_value(record: Record, resolve_estimate: EstimateResolver) -> ElementValue | None:
    cell = record.get("Estimate")
    value: ElementValue | None = None
    if isinstance(cell, str):
        value = parse_uncertain_text(cell) or resolve_estimate(cell)
    if value is None:
        value = _read_number(record, "Estimate")
    low, likely, high = (_read_number(record, role) for role in ("Low", "Likely", "High"))
    if value is not None and likely is not None and value != likely:
        raise InputError("it has both an Estimate and a different Likely. Keep one.")
    if low is None and high is None:
        return likely if value is None else value
    if likely is None and isinstance(value, float):
        likely = value
    if low is None or likely is None or high is None:
        raise InputError("a triangle needs numbers for all of Low, Likely and High.")
    return UncertainValue("triangular", likely, low, high)


def _read_number(record: Record, role: str) -> float | None:
    kind, cell, number = parse_cell(record.get(role))
    if kind in (BLANK, NUMBER):
        return None if kind == BLANK else number
    if kind == ERROR and isinstance(cell, CellError):
        raise CellError(cell.code, f"{role} is {cell.code}. {cell.reason or 'Correct that cell.'}")
    text = str(cell)
    # A bare currency symbol has no scale, unlike a unit such as $M.
    if (parsed := parse_number_text(text)) and parsed.unit in ("$", "£"):
        return parsed.get_value()
    if (value := parse_number(text.strip("€ "))) is None:
        raise InputError(f"{role} is {format_quoted(cell)}, which is not a number without a unit.")
    return value


def _read_probability(record: Record) -> float | None:
    probability = _read_number(record, "Probability")
    if probability is not None and not 0 <= probability <= 1:
        raise InputError(f"Probability is {probability:g}. Enter a fraction from 0 to 1, such as 0.3 or 30%.")
    # A certain cost is no discrete risk.
    return None if probability == 1 else probability


def _merge_total_row(elements: list[Element]) -> list[Element]:
    """Return `elements` after the root, TOTAL, which replaces a row that totals the others."""
    parents = {element.parent for element in elements}
    roots = [element for element in elements if element.parent == TOTAL]
    total = next((root for root in roots if _is_total_row(root, roots, root.name in parents)), None)
    if total is None:
        _reject_subtotals(elements, parents)
        return [Element(TOTAL, None), *elements]
    others = [
        replace(
            element,
            parent=TOTAL if element.parent == total.name else element.parent,
            factor_bases=tuple(TOTAL if base == total.name else base for base in element.factor_bases),
        )
        for element in elements
        if element is not total
    ]
    _reject_subtotals(others, parents)
    # Sums of lows and highs describe no distribution, so only the likely value is checked.
    return [Element(TOTAL, None, None if total.value is None else get_point(total.value)), *others]


def _is_total_row(root: Element, roots: Sequence[Element], has_children: bool) -> bool:
    key = normalize_text(root.name)
    # A stale total must be an error, not an element. SUM skips the text of distributions and estimates.
    if _TOTAL_NAME.fullmatch(key) and not (has_children and len(roots) > 1 and " " in key):
        return True
    if has_children or root.factor_bases or root.probability is not None or not _TOTAL_WORD.search(key):
        return False
    return root.value is None or _is_sum_of_parts(root, [other for other in roots if other is not root])


def _is_sum_of_parts(total: Element, parts: Sequence[Element]) -> bool:
    return bool(parts) and matches_sum(get_point(total.value), [get_point(part.value) for part in parts])


def _reject_subtotals(elements: Sequence[Element], parents: set[str | None]) -> None:
    """Raise an error for a leaf that would count the rows beside it a second time."""
    for index, element in enumerate(elements):
        name = format_quoted(element.name)
        if normalize_text(element.name) == "total":
            raise InputError(f"{name} is the name of the whole WBS, so it cannot have a Parent. Rename it.")
        if element.name in parents or not _TOTAL_WORD.search(normalize_text(element.name)):
            continue
        neighbors = (elements[:index][::-1], elements[index + 1 :])
        if _SUBTOTAL_WORD.search(normalize_text(element.name)) or any(
            _is_sum_of_parts(element, side[:count]) for side in neighbors for count in range(2, len(side) + 1)
        ):
            raise InputError(
                f"{name} is the sum of the rows beside it, and would be counted twice. Make it their Parent, "
                "or remove it."
            )
