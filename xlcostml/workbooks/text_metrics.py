"""Text measurement in pixels, needed because spreadsheets do not autofit merged cells."""

import heapq
import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from xlsxwriter.utility import xl_pixel_width

from xlcostml.workbooks.styles import BASE_STYLE, CELL_STYLES

CELL_PADDING = 12
# xl_pixel_width measures 11-point Calibri. A slightly smaller reference size leaves a safety margin.
REFERENCE_FONT_SIZE, MAX_CHARACTER_WIDTH, SPACE_WIDTH = 10.7, 12, 3


def measure_column_width(texts: Iterable[str], min_width: int, max_width: int) -> int:
    """Return the width that fits each of `texts` on one line, clamped to `min_width` and `max_width`."""
    longest_texts = heapq.nlargest(20, texts, key=len)
    return int(
        min(max([min_width, *(xl_pixel_width(text) + 2 * CELL_PADDING for text in longest_texts)]), max_width)
    )


def measure_text_height(text: str, width: int, styles: tuple[str, ...]) -> float:
    """Return the height of `text` in `styles` when wrapped in a cell that is `width` pixels wide."""
    font_size, is_bold, margin = _get_font_metrics(styles)
    available_width = (
        (width - CELL_PADDING - margin) * REFERENCE_FONT_SIZE / font_size / (1.05 if is_bold else 1)
    )
    line_count = 0
    for paragraph in text.split("\n"):
        line_count += 1
        if len(paragraph) * MAX_CHARACTER_WIDTH < available_width:
            continue
        used_width = 0.0
        for word_width in map(xl_pixel_width, paragraph.split(" ")):
            if used_width and used_width + word_width > available_width:
                line_count, used_width = line_count + 1, 0
            line_count += int(word_width // available_width)
            used_width = used_width + word_width % available_width + SPACE_WIDTH
    return math.ceil(line_count * font_size * 1.7) + 2 + margin


@lru_cache
def _get_font_metrics(styles: tuple[str, ...]) -> tuple[int, bool, int]:
    """Return the font size, whether the font is bold, and the margin in pixels for `styles`."""
    properties: dict[str, Any] = BASE_STYLE | {
        name: value for style in styles for name, value in CELL_STYLES[style].items()
    }
    return properties["font_size"], properties.get("bold", False), 16 * properties.get("indent", 0)
