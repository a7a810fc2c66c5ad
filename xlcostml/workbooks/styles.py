"""The colors, cell styles and number formats that the report and the templates share."""

import io
import math
from collections.abc import Iterable
from typing import Any

import xlsxwriter

from xlcostml.tables.parsing.dates import serial_to_date

NAVY = "#1F3864"
BLUE = "#2F6DB5"
ORANGE = "#D9730D"
GRAY = "#666E7A"
BORDER_COLOR = "#D5DAE1"
LIGHT_GRAY = "#B9C0CA"
PALE_BLUE, PALE_YELLOW, PALE_ORANGE = "#E8F0FA", "#FFF9DB", "#FDF1E3"
SERIES_COLORS = (BLUE, ORANGE, "#2E8B6B", "#8E5AA8", "#B83A4B", GRAY)

BASE_STYLE = {"font_name": "Calibri", "font_size": 10, "valign": "vcenter"}
CELL_STYLES: dict[str, dict[str, Any]] = {
    "title": {"font_size": 18, "bold": True, "font_color": NAVY, "text_wrap": True},
    "heading": {"font_size": 12, "bold": True, "font_color": NAVY, "bottom": 1, "bottom_color": NAVY},
    "callout": {"font_size": 12, "font_color": NAVY, "bg_color": PALE_BLUE, "text_wrap": True, "indent": 1},
    "text": {"text_wrap": True},
    "note": {"font_color": GRAY, "text_wrap": True},
    "caution": {"bg_color": PALE_ORANGE, "text_wrap": True},
    "header": {"bold": True, "font_color": "#FFFFFF", "bg_color": NAVY, "text_wrap": True},
    "cell": {"bottom": 1, "bottom_color": BORDER_COLOR},
    "highlight": {"bold": True, "bg_color": PALE_BLUE},
    "input": {"font_color": "#0000FF", "bg_color": PALE_YELLOW, "border": 1, "border_color": BORDER_COLOR},
    "link": {"font_color": BLUE, "underline": 1},
}

PERCENT_FORMAT = "#,##0%"
P_VALUE_FORMAT = '[<0.001]"<0.001";0.000'
DATE_FORMAT = "yyyy-mm-dd"
SCIENTIFIC_FORMAT = "0.00E+00"
LARGE_UNIT_FORMATS = {'#,##0,,,"bn"': 1e9, '#,##0,,"m"': 1e6}
# Without this format, Calc displays TRUE as 1.
BOOLEAN_FORMAT = '"TRUE";"TRUE";"FALSE"'
MAX_DECIMALS, MAX_DIGITS = 8, 15


class WorkbookWriter:
    """An XlsxWriter workbook built in memory, so that the user's data never reaches a temporary file."""

    def __init__(self, title: str, comments: str = "") -> None:
        self._buffer = io.BytesIO()
        self._formats: dict[object, Any] = {}
        literal_string_options = {"strings_to_formulas": False, "strings_to_urls": False}
        self.xlsx = xlsxwriter.Workbook(self._buffer, {"in_memory": True, **literal_string_options})
        self.xlsx.set_properties({"title": title, "comments": comments})
        self.xlsx.set_size(2400, 1500)
        self.xlsx.set_tab_ratio(85)

    def get_format(self, *styles: str, **properties: Any) -> Any:
        """Return the cached format that merges `styles`, keys of `CELL_STYLES`, with `properties`.

        Later styles override earlier ones. `properties` are XlsxWriter format properties and override all.
        """
        key = styles, tuple(properties.items())
        if key not in self._formats:
            style_properties = {name: value for style in styles for name, value in CELL_STYLES[style].items()}
            self._formats[key] = self.xlsx.add_format(BASE_STYLE | style_properties | properties)
        return self._formats[key]

    def add_sheet(self, name: str, is_landscape: bool = False) -> Any:
        """Add and return the worksheet `name`, without gridlines and scaled to print one page wide."""
        sheet = self.xlsx.add_worksheet(name)
        sheet.hide_gridlines(2)
        if is_landscape:
            sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        sheet.set_margins(left=0.5, right=0.5, top=0.5, bottom=0.7)
        sheet.set_footer("&L&8&F, &A&R&8Page &P of &N")
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        return sheet

    def to_bytes(self) -> bytes:
        """Close the workbook and return the content of its .xlsx file."""
        self.xlsx.close()
        return self._buffer.getvalue()


def choose_number_format(values: Iterable[float], digits: int = 3) -> str:
    """Return one number format for `values` that shows `digits` significant digits of the smaller ones."""
    magnitudes = sorted(abs(value) for value in values if value and math.isfinite(value))
    if not magnitudes:
        return "0"
    # The 10th percentile sets the precision, but the minimum must not display as zero.
    decimals = max(
        _count_decimals(magnitudes[len(magnitudes) // 10], digits), _count_decimals(magnitudes[0], 1)
    )
    if decimals > MAX_DECIMALS or math.log10(magnitudes[-1]) + decimals >= MAX_DIGITS:
        return SCIENTIFIC_FORMAT
    return f"#,##0.{'0' * decimals}".rstrip(".")


def choose_cost_format(costs: Iterable[float]) -> str:
    """Return a number format for estimates of `costs`, in millions or billions if they are large enough."""
    magnitudes = [abs(cost) for cost in costs if cost]
    for unit_format, unit in LARGE_UNIT_FORMATS.items():
        if magnitudes and min(magnitudes) >= 100 * unit and max(magnitudes) < 1e9 * unit:
            return unit_format
    return choose_number_format(magnitudes)


def apply_number_format(value: float, number_format: str) -> str:
    """Return `value` as a cell displays it under `number_format`. Supports this package's formats only."""
    # Spreadsheets round halves away from zero; Python rounds them to even.
    value *= 1 + 1e-15
    if number_format == SCIENTIFIC_FORMAT:
        return f"{value:.2E}"
    if number_format in LARGE_UNIT_FORMATS:
        return f"{value / LARGE_UNIT_FORMATS[number_format]:z,.0f}" + number_format.split('"')[1]
    if number_format == DATE_FORMAT:
        return serial_to_date(value).isoformat()
    if number_format in ("General", ""):
        return f"{value:.10g}"
    number_format = number_format.partition(";")[0]
    decimals = number_format.partition(".")[2].count("0")
    return format(value, f"z{',' * (',' in number_format)}.{decimals}{'%' if '%' in number_format else 'f'}")


def format_significant(value: float, digits: int = 3) -> str:
    """Return `value` as text with at least `digits` significant digits."""
    return apply_number_format(value, choose_number_format([value], digits))


def _count_decimals(magnitude: float, digits: int) -> int:
    return max(digits - 1 - math.floor(math.log10(magnitude) + 1e-9), 0)
