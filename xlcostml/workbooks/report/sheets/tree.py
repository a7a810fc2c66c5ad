"""The Tree sheet: the regression tree, drawn left to right with cell borders so that it prints as text."""

from xlcostml.models.trees.rules import Node, extract_rule_tree
from xlcostml.workbooks.report.context import ReportContext
from xlcostml.workbooks.report.narrative import format_count_noun
from xlcostml.workbooks.styles import GRAY, apply_number_format
from xlcostml.workbooks.worksheet_writer import ColumnSpec, WorksheetWriter

MAX_LEAVES, MAX_DEPTH = 32, 5
ROOT_BOX_WIDTH, BOX_WIDTH, BRANCH_WIDTH = 170, 200, 10
# A condition row, an estimate row and a spacer. The branch joins the box between the first two.
ROWS_PER_LEAF = 3


def write_tree(context: ReportContext) -> None:
    """Write the Tree sheet, if a regression tree is recommended or was requested."""
    if (fit := context.tree_fit) is None:
        return
    root = extract_rule_tree(fit.model)
    leaf_count = _count_leaves(root, fit.model.settings_["depth"])
    depth = max(depth for depth in range(MAX_DEPTH + 1) if _count_leaves(root, depth) <= MAX_LEAVES)
    while depth and _count_leaves(root, depth - 1) == _count_leaves(root, depth):
        depth -= 1
    is_wide = _count_leaves(root, depth) <= 3 * depth
    writer = context.add_sheet(
        "Tree",
        [ROOT_BOX_WIDTH, *[BRANCH_WIDTH, BRANCH_WIDTH, BOX_WIDTH] * max(depth, 3)],
        is_wide and depth > 3,
    )
    recommendation_note = (
        ""
        if fit is context.fitted_model
        else " The tree is not the recommended method, but it shows where costs divide."
    )
    truncation_note = f" Only the first {depth} levels are drawn; CML_RULES lists all {leaf_count:,} leaves."
    writer.write_title(
        "Regression tree",
        "Start at the left, and follow the conditions that a case meets. Each box gives the estimate of "
        f"{context.table.cost_name} for its programs, and a shaded one is final.{recommendation_note}"
        + truncation_note
        * (_count_leaves(root, depth) < leaf_count),
    )
    _draw_subtree(context, writer, root, "All programs", 0, depth)


def _count_leaves(node: Node, depth: int) -> int:
    if node.split is None or not depth:
        return 1
    return _count_leaves(node.split.left, depth - 1) + _count_leaves(node.split.right, depth - 1)


def _draw_subtree(
    context: ReportContext, writer: WorksheetWriter, node: Node, condition: str, column_index: int, depth: int
) -> int:
    """Draw `node` and `depth` levels below it. Return the row whose bottom border is its incoming branch."""
    if node.split and depth:
        children = zip((node.split.left, node.split.right), node.split.format_conditions(), strict=True)
        upper_row_index, lower_row_index = (
            _draw_subtree(context, writer, *child, column_index + 3, depth - 1) for child in children
        )
        row_index = (upper_row_index + lower_row_index) // 2
        _draw_branches(writer, column_index + 1, row_index, upper_row_index, lower_row_index)
    else:
        row_index = writer.row_index
        writer.row_index += ROWS_PER_LEAF - 1
        writer.write_spacer(8)
    styles = [] if node.split else ["highlight"]
    box_properties = {"left": 1, "right": 1, "border_color": GRAY, "align": "center", "indent": 0}
    estimate = apply_number_format(node.estimate, context.cost_format)
    label = f"{estimate}  ({format_count_noun(node.row_count, 'program')})"
    writer.write_cell(
        row_index, column_index, condition, ColumnSpec(), *styles, top=1, bold=True, **box_properties
    )
    writer.write_cell(
        row_index + 1,
        column_index,
        label + " …" * bool(node.split and not depth),
        ColumnSpec(),
        *styles,
        bottom=1,
        bold=False,
        **box_properties,
    )
    return row_index


def _draw_branches(
    writer: WorksheetWriter,
    column_index: int,
    parent_row_index: int,
    upper_row_index: int,
    lower_row_index: int,
) -> None:
    writer.write_cell(parent_row_index, column_index, None, ColumnSpec(), bottom=1, border_color=GRAY)
    for row_index in range(upper_row_index, lower_row_index + 1):
        borders = {
            "left": int(row_index > upper_row_index),
            "bottom": int(row_index in (upper_row_index, lower_row_index)),
        }
        writer.write_cell(row_index, column_index + 1, None, ColumnSpec(), border_color=GRAY, **borders)
