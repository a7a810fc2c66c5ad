"""Appending of a long table to a finished .xlsx file, one row at a time.

XlsxWriter either holds every cell and the sheet's XML in memory, or spools the data to a temporary file.
"""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.sax.saxutils import escape

from xlsxwriter.utility import xl_col_to_name

from xlcostml.workbooks.worksheet_writer import CellContent

MAX_TEXT_LENGTH = 32_767
# Characters that XML forbids, and an underscore that would start their `_xHHHH_` escape.
ESCAPED_PATTERN = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")


@dataclass(frozen=True, eq=False)
class StreamedRows:
    """`rows` of text, finite numbers, booleans and blanks, which follow the last row of a sheet."""

    sheet_index: int
    first_row_index: int
    # The index of each column's cell style in the workbook.
    style_indexes: Sequence[int]
    rows: Sequence[Sequence[CellContent]]

    def append_to(self, content: bytes) -> bytes:
        """Return the .xlsx file `content` with the rows appended."""
        buffer, sheet_path = io.BytesIO(), f"xl/worksheets/sheet{self.sheet_index + 1}.xml"
        last_row_number = self.first_row_index + len(self.rows)
        with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(buffer, "w") as target:
            for member in source.infolist():
                part = source.read(member)
                if member.filename != sheet_path:
                    target.writestr(member, part)
                    continue
                head, end_tag, tail = part.decode().rpartition("</sheetData>")
                with io.TextIOWrapper(target.open(member, "w"), "utf-8", newline="") as stream:
                    stream.write(re.sub(r'(<dimension ref="A1:[A-Z]+)\d+', rf"\g<1>{last_row_number}", head))
                    stream.writelines(self._format_rows())
                    stream.write(end_tag + tail)
        return buffer.getvalue()

    def _format_rows(self) -> Iterator[str]:
        columns = [(xl_col_to_name(index), style) for index, style in enumerate(self.style_indexes)]
        for number, row in enumerate(self.rows, self.first_row_index + 1):
            cells = (
                f'<c r="{name}{number}" s="{style}"{_format_value(value)}</c>'
                for (name, style), value in zip(columns, row, strict=True)
            )
            yield f'<row r="{number}">{"".join(cells)}</row>'


def _format_value(value: CellContent) -> str:
    """Return the XML of a cell with `value`, from the end of its style attribute to its closing tag."""
    if isinstance(value, str):
        text = ESCAPED_PATTERN.sub(lambda match: f"_x{ord(match[0]):04X}_", value[:MAX_TEXT_LENGTH])
        return f' t="inlineStr"><is><t xml:space="preserve">{escape(text)}</t></is>'
    if isinstance(value, bool):
        return f' t="b"><v>{value:d}</v>'
    return ">" if value is None else f"><v>{value}</v>"
