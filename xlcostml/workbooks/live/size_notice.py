"""A formula that reports a result that does not fit its block, in a spreadsheet that cannot spill."""

from xlcostml.workbooks.live.blocks import CellBlock

RESIZE_HINT = "In Calc, choose Cost ML > Resize all results."
LAST_ROW_INDEX = 1_048_575


def build_size_notice(block: CellBlock, row_count: str, is_unbounded: bool = True) -> str:
    """Return an expression that is "" if `block` shows `row_count` rows, and otherwise states the difference.

    `row_count` is an expression. The displayed rows are counted, so a result that spills gives no notice.
    Unless `is_unbounded`, the count stops at the blank row that follows `block`.
    """
    bottom = LAST_ROW_INDEX - block.row_index if is_unbounded else block.row_count
    shown_count = f"COUNTA({block.get_address(0, 0, bottom, 0)})"
    missing = f'"Rows missing below: "&({row_count}-{shown_count})&". {RESIZE_HINT}"'
    surplus = f'"Surplus rows below: "&({shown_count}-{row_count})&". {RESIZE_HINT}"'
    # A failed formula has one row, and its error is already visible.
    notice = f'IF({row_count}>{shown_count},{missing},IF({row_count}>1,{surplus},""))'
    return f'IFERROR(IF({row_count}-{shown_count},{notice},""),"")'
