"""Encodes a `LiveSheet` for `extension/sheet_writing.py`, with formulas in Calc's notation."""

import re
from collections.abc import Iterator
from typing import Any

from xlcostml.functions.formulas import Call, format_operand
from xlcostml.hosts.calc.extension.formula_text import QUOTED_NAME_PATTERN, STRING_PATTERN
from xlcostml.workbooks.live.sheet import LiveSheet
from xlcostml.workbooks.live.size_notice import build_size_notice

TOKEN_PATTERN = re.compile(rf"{STRING_PATTERN}|({QUOTED_NAME_PATTERN}|\w+)!|[,;]")
CALC_SEPARATORS = {",": ";", ";": "|"}


def encode_sheet(sheet: LiveSheet) -> dict[str, Any]:
    """Return `sheet` as JSON types."""
    return {
        "name": sheet.name,
        "column_widths": list(sheet.column_widths.items()),
        "blocks": list(_iter_blocks(sheet)),
    }


def convert_formula(formula: str) -> str:
    """Convert the separators and sheet names of the Excel `formula` to the notation of Calc's API."""
    return TOKEN_PATTERN.sub(
        lambda token: f"${token[1]}." if token[1] else CALC_SEPARATORS.get(token[0], token[0]), formula
    )


def _iter_blocks(sheet: LiveSheet) -> Iterator[dict[str, Any]]:
    for block in sheet.blocks:
        top, left, content = block.row_index, block.column_index, block.content
        yield {
            "bounds": (top, left, top + block.row_count - 1, left + block.column_count - 1),
            "style": block.style,
            "number_formats": list(block.number_formats.items()),
            **(
                {"formula": convert_formula(content.formula)}
                if isinstance(content, Call)
                else {"value": content}
            ),
        }
        if isinstance(content, Call) and block.style in ("table", "list"):
            # The row above the result's heading is blank.
            notice = build_size_notice(block, f"ROWS({format_operand(content)})")
            yield {
                "bounds": (top - 2, left, top - 2, left),
                "style": "notice",
                "number_formats": [],
                "formula": convert_formula(f"={notice}"),
            }
