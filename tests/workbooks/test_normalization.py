"""Conversion of costs to a base year, on simulated programs whose constant-year costs are known."""

import pytest

from tests.report_helpers import get_text_cells, open_workbook
from tests.test_cli import run_cli, write_csv  # noqa: F401
from xlcostml import CellError, call
from xlcostml.fitting.specs import find_method
from xlcostml.workbooks.normalization import parse_normalization, read_normalized_table

# ruff: noqa: F811
MASSES, YEARS = (310, 120, 800, 450, 200, 950, 620, 150), (1995, 2020, 2003, 2011, 1999, 2016, 2007, 2001)
CONSTANT_COSTS = [3 * mass**0.7 * (1.05 if mass % 20 else 0.96) for mass in MASSES]
RAW_COSTS = [cost / 1.03 ** (2025 - year) for cost, year in zip(CONSTANT_COSTS, YEARS, strict=True)]
INDEX = [
    ["Year", "Raw index", "Weighted index"],
    *([year, 1.03 ** (year - 2000), 1.1 * 1.03 ** (year - 2000)] for year in range(1990, 2024)),
]


def build_table(cost_name="Cost", years=YEARS):
    rows = zip("ABCDEFGH", RAW_COSTS, MASSES, years, strict=True)
    return [["Name", cost_name, "Mass", "Year"], *map(list, rows), ["New", None, 500, None]]


def normalize_table(cells, *inputs, options=None, method=None):
    return read_normalized_table(cells, options or {}, request=parse_normalization(*inputs), method=method)


def test_costs_are_converted_and_the_year_is_a_driver_only_if_named():
    table, record = normalize_table(build_table("Cost (TY $M)"), "year", "FY25", "3%")
    assert table.cost == pytest.approx(CONSTANT_COSTS)
    assert (table.cost_name, [driver.name for driver in table.columns]) == ("Cost ($M) BY2025", ["Mass"])
    assert record.rows[1][:4] == ("B", 2020, RAW_COSTS[1], pytest.approx(1.03**5))
    table, _ = normalize_table(build_table(), "Year", 2025, 0.03, options={"drivers": ("Mass", "Year")})
    assert len(table.columns) == 2


def test_column_that_leaks_the_original_cost_stays_excluded():
    cells = [[*row, row[1] and row[1] * 1000] for row in build_table()]
    cells[0][-1] = "Other"
    table, _ = normalize_table(cells, "Year", 2025, 0.03, options={"cost": "Cost"})
    assert {item.name for item in table.exclusions} == {"Other", "Year"}


def test_weighted_index_and_extension_are_applied_and_recorded():
    table, record = normalize_table(build_table(), "Year", 2025, INDEX, "from=then-year; rate=0.03")
    assert table.cost * 1.1 == pytest.approx(CONSTANT_COSTS)
    assert record.projected_years == (2025,) and "weighted column, extended at 3%" in record.describe()


def test_one_year_rebases_every_cost():
    table, _ = normalize_table(build_table("Cost FY20"), "2020", 2022, 0.1)
    assert table.cost_name == "Cost BY2022" and table.cost / 1.21 == pytest.approx(RAW_COSTS)


def test_lot_costs_are_converted():
    lots = [
        ["Year", "First unit", "Last unit", "Total cost"],
        *([2020 + n, 10 * n + 1, 10 * n + 10, 100] for n in range(4)),
    ]
    table, _ = normalize_table(lots, "Year", 2020, 0.25, method=find_method("LEARN"))
    assert table.cost == pytest.approx([100, 80, 64, 51.2])


@pytest.mark.parametrize(
    ("cells", "inputs", "expected"),
    [
        (build_table("Cost FY20"), ("Year", 2025, 0.03), "in 2020 money already"),
        (build_table(), ("Yaer", 2025, 0.03), 'Did you mean "Year"'),
        (build_table(), ("Mass", 2025, 0.03), 'For "A": "Mass" must be a year'),
        (build_table(years=(*YEARS[:-1], None)), ("Year", 2025, 0.03), 'For "H".*blank'),
        (build_table(), ("Year", 2020, INDEX), "from=then-year or from=constant"),
        (build_table(), ("Year", 2025, 3), "enter 0.03"),
    ],
)
def test_invalid_request_names_the_cause(cells, inputs, expected):
    with pytest.raises(CellError, match=expected):
        normalize_table(cells, *inputs)


@pytest.mark.parametrize("command", [("fit", "--method", "OLS"), ("compare", "--methods", "OLS")])
def test_command_reports_the_base_year_and_the_index(run_cli, tmp_path, command):
    write_csv(tmp_path / "raw.csv", build_table())
    write_csv(tmp_path / "index.csv", [row[:2] for row in INDEX])
    flags = "--year", "Year", "--base-year", "2025", "--index", "index.csv", "--options", "form=power"
    assert "--index-options rate=0.02" in run_cli(*command, "raw.csv", *flags)[2]
    exit_code, stdout, _ = run_cli(*command, "raw.csv", *flags, "--index-options", "rate=0.03")
    expected = call(
        "CML_OLS", [["Cost", "Mass"], *zip(CONSTANT_COSTS, MASSES, strict=True)], None, 500, "form=power"
    )
    assert (
        exit_code == 0
        and f"New {expected:.1f}" in " ".join(stdout.split())
        and "no base year" not in " ".join(stdout.split())
    )
    summary = " ".join(get_text_cells(open_workbook((tmp_path / "raw-report.xlsx").read_bytes())["Summary"]))
    assert "constant 2025" in summary and "Raw index" in summary


def test_unconverted_history_is_cautioned_in_the_printout_and_on_the_summary(run_cli, tmp_path):
    write_csv(tmp_path / "raw.csv", build_table())
    _, stdout, _ = run_cli("compare", "raw.csv", "--methods", "OLS")
    summary = get_text_cells(open_workbook((tmp_path / "raw-report.xlsx").read_bytes())["Summary"])
    assert "no base year" in " ".join(stdout.split())
    assert "no base year" in " ".join(summary)


def test_incomplete_flags_are_rejected(run_cli):
    assert "Add --base-year and --index." in run_cli("compare", "buses.csv", "--year", "Year")[2]


@pytest.mark.parametrize(
    ("cost_name", "years", "has_caution"),
    [
        ("Cost", YEARS, True),
        ("Cost (real-year $)", YEARS, True),
        ("Cost", [2010 + year % 9 for year in YEARS], False),
        ("Cost (FY20 $M)", YEARS, False),
        ("Effort hours", YEARS, False),
    ],
)
def test_long_history_without_a_base_year_gets_a_caution(cost_name, years, has_caution):
    findings = call("CML_CHECK", build_table(cost_name, years))
    assert any("Base year" in row for row in findings) == has_caution
