"""Native Excel charts in the style that the report and the templates share."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from xlsxwriter.utility import quote_sheetname, xl_range_abs

from xlcostml.workbooks.styles import (
    BLUE,
    BORDER_COLOR,
    GRAY,
    LARGE_UNIT_FORMATS,
    NAVY,
    ORANGE,
    PERCENT_FORMAT,
    SCIENTIFIC_FORMAT,
    SERIES_COLORS,
    WorkbookWriter,
    choose_number_format,
)

# XlsxWriter's list form of a range: [sheet name, top, left, bottom, right].
ChartRange: TypeAlias = list[str | int]

# An axis is logarithmic if the ratio of its maximum to its minimum is at least this.
MIN_LOG_AXIS_RATIO = 40
# The same limit under `prefers_log`.
MIN_PREFERRED_LOG_RATIO = 5
MAX_BASE_TWO_RATIO = 20
MAX_TITLE_LENGTH, MAX_AXIS_TITLE_LENGTH, MAX_LABEL_LENGTH = 80, 50, 28
MAX_HORIZONTAL_LABELS, MAX_AXIS_STEPS = 8, 9
FONT = {"name": "Calibri", "size": 9, "color": "#333333"}


@dataclass(frozen=True)
class Axis:
    """A value axis. The spreadsheet chooses any of `low`, `high` and `step` that is None."""

    title: str
    number_format: str = "General"
    is_log: bool = False
    low: float | None = None
    high: float | None = None
    step: float | None = None
    log_base: int = 10

    @classmethod
    def from_values(
        cls, title: str, values: Iterable[float], number_format: str = "", *, prefers_log: bool = False
    ) -> "Axis":
        """Return an axis with rounded limits that cover `values`, logarithmic if their ratio is large."""
        finite_values = [value for value in values if math.isfinite(value)] or [0.0]
        low, high = min(finite_values), max(finite_values)
        if low > 0 and high >= (MIN_PREFERRED_LOG_RATIO if prefers_log else MIN_LOG_AXIS_RATIO) * low:
            return cls.from_log_values(title, (low, high), number_format)
        step = _ceil_to_round_number((max(high - low, abs(high) * 1e-3) or 1.0) / MAX_AXIS_STEPS)
        low, high = math.floor(low / step - 1e-9 * (low != 0)) * step, math.floor(high / step + 1) * step
        return cls(title, number_format or _choose_tick_format(step, max(-low, high)), False, low, high, step)

    @classmethod
    def from_log_values(cls, title: str, values: Sequence[float], number_format: str = "") -> "Axis":
        """Return a logarithmic axis with rounded limits that cover the positive `values`."""
        if 1 <= min(values) <= max(values) < min(MAX_BASE_TWO_RATIO * min(values), 1e6):
            # Powers of ten would leave most of so short an axis empty and unlabelled.
            low, high = (
                2.0 ** math.floor(math.log2(min(values))),
                2.0 ** math.floor(math.log2(max(values)) + 1),
            )
            return cls(f"{title} (log scale)", number_format or "#,##0", True, low, high, 2, log_base=2)
        low = _floor_to_power_of_ten(min(values))
        high = _ceil_to_round_number(max(*values, 2 * low))
        tick_format = "General" if 1e-6 <= low < 1 and high < 1e5 else _choose_tick_format(low, high)
        return cls(f"{title} (log scale)", number_format or tick_format, True, low, high)

    @classmethod
    def from_shares(cls, title: str, shares: Iterable[float]) -> "Axis":
        """Return a percent axis from 0 that covers `shares` and never exceeds 100%."""
        axis = cls.from_values(title, [0, *shares], PERCENT_FORMAT)
        return replace(axis, high=min(axis.high or 1, 1))


@dataclass(frozen=True)
class Series:
    """A scatter series, drawn as markers unless `is_line`. An empty `color` takes the palette's next.

    `labels` has one text for each point, shown at `label_position`. A labelled series has no legend entry.
    """

    name: ChartRange | str
    x: ChartRange
    y: ChartRange
    is_line: bool = False
    color: str = ""
    is_dashed: bool = False
    labels: Sequence[str] = ()
    label_position: str = "above"
    marker_size: int | None = None
    has_legend_entry: bool = True


def create_scatter_chart(
    workbook: WorkbookWriter,
    title: str,
    x_axis: Axis,
    y_axis: Axis,
    series: Sequence[Series],
    marker_size: int = 6,
) -> Any:
    """Return a scatter chart of `series`, with a legend if there is more than one."""
    chart = _create_chart(workbook, {"type": "scatter", "subtype": "straight_with_markers"}, title)
    for index, item in enumerate(series):
        color = item.color or SERIES_COLORS[index % len(SERIES_COLORS)]
        line = {"color": color, "width": 1 if color == GRAY or item.is_dashed else 2.25}
        line |= {"dash_type": "dash"} if item.is_dashed else {}
        appearance = (
            {"line": line, "marker": {"type": "none"}}
            if item.is_line
            else _build_marker_options(color, item.marker_size or marker_size)
        )
        if item.labels:
            # XlsxWriter would parse a label that starts with "=" as a formula.
            texts = [{"value": re.sub("^=", "\u2060=", _escape_title(label))} for label in item.labels]
            labels = {"value": True, "custom": texts, "position": item.label_position, "font": FONT}
            appearance["data_labels"] = labels
        name = _escape_title(item.name) if isinstance(item.name, str) else item.name
        chart.add_series({"name": name, "categories": item.x, "values": item.y, **appearance})
    chart.set_x_axis(_build_value_axis(x_axis))
    chart.set_y_axis(_build_value_axis(y_axis))
    omitted = [index for index, item in enumerate(series) if item.labels or not item.has_legend_entry]
    if len(series) - len(omitted) > 1:
        chart.set_legend({"position": "bottom", "font": FONT, "delete_series": omitted})
    return chart


def create_waterfall_chart(
    workbook: WorkbookWriter,
    title: str,
    categories: ChartRange,
    segments: Sequence[ChartRange],
    colors: Sequence[str],
    axis: Axis,
) -> Any:
    """Return horizontal floating bars in `colors`. `segments` are the columns of `split_floating_bar`."""
    chart = _create_chart(workbook, {"type": "bar", "subtype": "stacked"}, title)
    offsets, *lengths = segments
    chart.add_series({"categories": categories, "values": offsets, "fill": {"none": True}, "gap": 45})
    for values in lengths:
        points = [{"fill": {"color": color}} for color in colors]
        chart.add_series({"categories": categories, "values": values, "points": points})
    _set_horizontal_axes(chart, "Term", axis)
    return chart


def split_floating_bar(start: float, end: float) -> tuple[float, float, float]:
    """Return the offset from zero of a bar from `start` to `end`, and its lengths above and below zero."""
    low, high = sorted((start, end))
    return max(low, 0) + min(high, 0), max(high, 0) - max(low, 0), min(low, 0) - min(high, 0)


def create_bar_chart(
    workbook: WorkbookWriter,
    title: str,
    categories: ChartRange,
    values: ChartRange,
    category_title: str,
    axis: Axis,
    *,
    is_vertical: bool = False,
    highlighted_index: int | None = None,
) -> Any:
    """Return a bar chart of `values` by `categories`, with the bar at `highlighted_index` in orange.

    Unless `is_vertical`, the bars are horizontal, run from top to bottom, and have data labels.
    """
    chart = _create_chart(workbook, {"type": "column" if is_vertical else "bar"}, title)
    labels = {"value": not is_vertical, "font": FONT, "num_format": axis.number_format}
    points = [] if highlighted_index is None else [*[None] * highlighted_index, {"fill": {"color": ORANGE}}]
    bars = {"fill": {"color": BLUE}, "gap": 45, "points": points, "data_labels": labels}
    chart.add_series({"categories": categories, "values": values, **bars})
    # XlsxWriter's x axis is the horizontal one, so it is the value axis of horizontal bars.
    if is_vertical:
        chart.set_x_axis(_build_category_axis(category_title, _choose_label_rotation(categories, -60)))
        chart.set_y_axis(_build_value_axis(axis))
    else:
        _set_horizontal_axes(chart, category_title, axis)
    return chart


def create_interval_chart(
    workbook: WorkbookWriter,
    title: str,
    categories: ChartRange,
    estimates: ChartRange,
    minus_errors: ChartRange,
    plus_errors: ChartRange,
    axis: Axis,
    *,
    category_title: str = "Method",
    highlighted: ChartRange | None = None,
) -> Any:
    """Return a chart of `estimates` by `categories`, as markers with error bars.

    `minus_errors` and `plus_errors` are the lengths of the error bars, not their endpoints. `highlighted` is
    blank except for the estimate to emphasize.
    """
    chart = _create_chart(workbook, {"type": "line"}, title)
    error_bars = {
        "type": "custom",
        "minus_values": _format_reference(minus_errors),
        "plus_values": _format_reference(plus_errors),
        "line": {"color": BLUE, "width": 1.25},
    }
    series = {"name": "Estimate and interval", "values": estimates, "y_error_bars": error_bars}
    chart.add_series({"categories": categories, **series, **_build_marker_options(BLUE, 7)})
    if highlighted:
        chart.add_series(
            {
                "name": "Recommended",
                "categories": categories,
                "values": highlighted,
                **_build_marker_options(ORANGE, 11),
            }
        )
        chart.set_legend({"position": "top", "font": FONT})
    chart.set_x_axis(_build_category_axis(category_title, _choose_label_rotation(categories, -40)))
    chart.set_y_axis(_build_value_axis(axis))
    return chart


def truncate_middle(text: str, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Truncate `text` to `max_length` in the middle, because long names usually differ at the end."""
    tail_length = max_length // 3
    return (
        text if len(text) <= max_length else f"{text[: max_length - tail_length - 1]}…{text[-tail_length:]}"
    )


def _create_chart(workbook: WorkbookWriter, chart_options: dict[str, str], title: str) -> Any:
    chart = workbook.xlsx.add_chart(chart_options)
    chart.set_title(
        {"name": _escape_title(title), "name_font": FONT | {"size": 12, "bold": True, "color": NAVY}}
    )
    chart.set_legend({"none": True})
    chart.set_chartarea({"border": {"color": BORDER_COLOR}})
    return chart


def _set_horizontal_axes(chart: Any, category_title: str, axis: Axis) -> None:
    chart.set_y_axis(_build_category_axis(category_title) | {"reverse": True, "crossing": "max"})
    chart.set_x_axis(_build_value_axis(axis) | {"label_position": "next_to"})


def _build_marker_options(color: str, size: int) -> dict[str, Any]:
    marker = {"type": "circle", "size": size, "fill": {"color": color}, "border": {"color": color}}
    return {"line": {"none": True}, "marker": marker}


def _build_axis_options(title: str) -> dict[str, Any]:
    return {
        "name": _escape_title(truncate_middle(title, MAX_AXIS_TITLE_LENGTH)),
        "name_font": FONT | {"size": 10, "bold": False},
        "num_font": FONT,
        "line": {"color": GRAY},
        "label_position": "low",
    }


def _choose_label_rotation(categories: ChartRange, degrees: int) -> int:
    return degrees if int(categories[3]) - int(categories[1]) >= MAX_HORIZONTAL_LABELS else 0


def _build_category_axis(title: str, rotation: int = 0) -> dict[str, Any]:
    font = FONT | {"rotation": rotation} if rotation else FONT
    return _build_axis_options(title) | {"num_font": font, "interval_unit": 1, "major_tick_mark": "none"}


def _build_value_axis(axis: Axis) -> dict[str, Any]:
    settings = _build_axis_options(axis.title) | {
        "num_format": axis.number_format,
        "min": axis.low,
        "max": axis.high,
    }
    settings["major_unit"] = axis.step
    settings["major_gridlines"] = {"visible": True, "line": {"color": BORDER_COLOR, "width": 0.75}}
    if axis.is_log:
        minor_gridlines = {"visible": axis.log_base == 10, "line": {"color": "#EEF0F3", "width": 0.5}}
        settings |= {"log_base": axis.log_base, "crossing": "min", "minor_gridlines": minor_gridlines}
    return settings


def _escape_title(title: str) -> str:
    """Insert a word joiner after each `!`, or XlsxWriter would parse a `title` like `a!B1` as a range."""
    printable = "".join(character if character.isprintable() else " " for character in title)
    return truncate_middle(printable, MAX_TITLE_LENGTH).replace("!", "!\u2060")


def _format_reference(cells: ChartRange) -> str:
    return f"={quote_sheetname(cells[0])}!{xl_range_abs(*cells[1:])}"


def _floor_to_power_of_ten(value: float) -> float:
    return float(10.0 ** math.floor(math.log10(value)))


def _ceil_to_round_number(value: float) -> float:
    """Return the smallest number that is 1, 2 or 5 times a power of ten and at least `value`."""
    power = _floor_to_power_of_ten(value)
    return next(multiple * power for multiple in (1, 2, 5, 10) if multiple * power >= value)


def _choose_tick_format(step: float, max_magnitude: float) -> str:
    if max_magnitude >= 1e15 or step < 1e-6:
        return SCIENTIFIC_FORMAT
    for unit_format, unit in LARGE_UNIT_FORMATS.items():
        if step >= unit:
            return unit_format
    # Fix the decimals, because rounding error can turn a zero tick into 1E-17.
    return choose_number_format([step], digits=1)
