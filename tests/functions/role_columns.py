"""Simulated columns for the weights, group, time and exclude options."""


def add_role_columns(table):
    """Append Trust (weights), Family (pairs of rows), Year and Drop, which excludes Row 7, to `table`."""
    header, *rows = table
    return [
        [*header, "Trust", "Family", "Year", "Drop"],
        *(
            [*row, 1 + index % 3, f"F{index // 2}", 1990 + index // 2, "Cancelled" if index == 6 else None]
            for index, row in enumerate(rows)
        ),
    ]
