"""The policy by which commands read a table."""

from xlcostml.workbooks.read_policy import build_command_read_options


def test_commands_impute_and_drop_cost_copies_by_default():
    read_options = build_command_read_options({"cost": "Price"})
    assert (read_options.cost, read_options.missing, read_options.drop_cost_copies) == (
        "Price",
        "impute",
        True,
    )


def test_explicit_missing_option_overrides_the_default():
    assert build_command_read_options({"missing": "error"}).missing == "error"
