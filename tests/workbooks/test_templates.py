"""The template workbooks. Run this file as a script to regenerate the committed copies."""

import io
import re
from functools import cache
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from xlcostml.cli import main
from xlcostml.functions.dispatch import FUNCTIONS
from xlcostml.workbooks.templates import TEMPLATES, bus_data, program_data, render_template
from xlcostml.workbooks.templates.sustainment_data import simulate_sustainment_table

TEMPLATE_DIRECTORY = Path(__file__).parents[2] / "workbook_templates"
render_cached = cache(render_template)


def read_cells(content, data_only):
    workbook = openpyxl.load_workbook(io.BytesIO(content), data_only=data_only)
    filled = (
        cell for sheet in workbook for row in sheet.iter_rows() for cell in row if cell.value is not None
    )
    return {(cell.parent.title, cell.coordinate): getattr(cell.value, "text", cell.value) for cell in filled}


def simulate_wbs(element_count):
    """Return a header and `element_count` simulated triangles, in other columns than the template's."""
    rows = [[f"Part {number}", 8 + number, 10 + number, 15 + 2 * number] for number in range(element_count)]
    return [["Element", "Low", "Likely", "High"], *rows]


@pytest.mark.parametrize("name", TEMPLATES)
@pytest.mark.parametrize("data_only", [False, True], ids=["formulas", "saved values"])
def test_committed_template_is_not_stale(name, data_only):
    committed = read_cells((TEMPLATE_DIRECTORY / f"{name}.xlsx").read_bytes(), data_only)
    assert committed == {
        address: pytest.approx(value, rel=1e-5, abs=1e-9) if isinstance(value, float) else value
        for address, value in read_cells(render_cached(name), data_only).items()
    }


def test_only_registered_templates_are_committed():
    assert {path.stem for path in TEMPLATE_DIRECTORY.glob("*.xlsx")} == set(TEMPLATES)


def test_self_check_covers_every_function_and_is_saved_as_not_run():
    formulas = " ".join(map(str, read_cells(render_cached("self_check"), False).values()))
    assert set(re.findall(r"(CML_\w+)\(", formulas)) == set(FUNCTIONS)
    assert "PASS" not in read_cells(render_cached("self_check"), True).values()


@pytest.mark.parametrize("name", TEMPLATES)
def test_template_has_no_defined_name(name):
    """Calc 7.4 does not resize an array whose argument is a defined name, which would hide rows."""
    workbook = openpyxl.load_workbook(io.BytesIO(render_cached(name)))
    assert [key for scope in (workbook, *workbook) for key in scope.defined_names] == []


def read_saved_rows(name, sheet_name):
    """Return the rows of `sheet_name` by their first cell. A later row replaces an earlier one."""
    sheet = openpyxl.load_workbook(io.BytesIO(render_cached(name)), data_only=True)[sheet_name]
    return {label: cells for label, *cells in sheet.values}


def test_bus_template_shows_textbook_knn_apart_from_the_printed_estimates():
    _, *rows = bus_data.simulate_bus_table()
    drivers = np.array([[*np.log(row[2:5]), row[5]] for row in rows])
    distances = np.linalg.norm((drivers - [*bus_data.NEW_BUS, 0]) / drivers.std(axis=0), axis=1)
    nearest_costs = np.array([row[1] for row in rows])[distances.argsort()[:7]]
    saved_rows = read_saved_rows("bus_cost", "Five methods")
    assert saved_rows["Nearest neighbours"][0] == pytest.approx(np.exp(np.log(nearest_costs).mean()))
    cells = {cell for row in saved_rows.values() for cell in row}
    assert cells.isdisjoint(bus_data.PRINTED_ESTIMATES.values())


def test_sustainment_template_estimates_and_shrinks_the_linear_equation():
    _, *rows = simulate_sustainment_table()
    fit = smf.ols(
        "Hours ~ SC + Duration", pd.DataFrame(rows, columns=["_", "Hours", "SC", "Duration", "Set"])
    ).fit()
    prediction = fit.get_prediction(pd.DataFrame({"SC": [400], "Duration": [24]}))
    expected = [*prediction.predicted_mean, *prediction.conf_int(obs=True, alpha=0.2)[0]]
    assert read_saved_rows("software_sustainment", "Estimate")["Linear regression"][:3] == pytest.approx(
        expected
    )
    smallest_ridge_penalty = read_saved_rows("software_sustainment", "Penalty paths")[0.001]
    assert smallest_ridge_penalty[2:] == pytest.approx(fit.params.tolist(), rel=0.01)


def test_learning_template_recovers_the_simulated_curve():
    rows = read_saved_rows("learning_curve", "Estimate")
    assert rows["Slope"][0] == pytest.approx(program_data.SLOPE, abs=0.02)
    _, first, last, estimate, low, high, _ = rows["All, as one lot"]
    unit_costs = rows["T1"][0] * np.arange(first, last + 1) ** np.log2(rows["Slope"][0])
    assert low < estimate == pytest.approx(unit_costs.sum()) and estimate < high


def test_program_template_fits_its_cer_in_constant_dollars_and_inflates_the_budget():
    _, *rows = program_data.simulate_history()
    levels = program_data.simulate_price_index()
    frame = pd.DataFrame(rows, columns=["Name", "Year", "Mass", "Power", "Rate", "Bus", "Payload"])
    frame["Bus"] /= frame.Year.map(levels)
    fit = smf.ols("np.log(Bus) ~ np.log(Mass) + np.log(Power)", frame).fit()
    rollup = read_saved_rows("program_estimate", "Roll-up")
    assert rollup["Bus"][0] == pytest.approx(np.exp(fit.params @ [1, np.log(280), np.log(1_800)]))
    budget = read_saved_rows("program_estimate", "Budget")
    assert budget["Total"][1] == pytest.approx(rollup["Total"][rollup["Element"].index("P70")])
    then_year_costs = [budget[year][1] * levels[year] for year in range(2027, 2035)]
    assert budget["Total"][2] == pytest.approx(sum(then_year_costs))


def test_rollup_command_reads_the_program_template(tmp_path, monkeypatch, capsys):
    path = tmp_path / "program.xlsx"
    path.write_bytes(render_cached("program_estimate"))
    monkeypatch.setattr("sys.argv", ["xlcostml", "rollup", str(path), "--out", str(tmp_path / "report.xlsx")])
    with pytest.raises(SystemExit):
        main()
    budget = read_saved_rows("program_estimate", "Summary")["Budget, in constant dollars"][0]
    assert f"budget is {budget:,.1f}" in capsys.readouterr().out


def test_printed_buses_keep_their_ranks_among_simulated_buses():
    _, *rows = bus_data.simulate_bus_table()
    distances = np.linalg.norm(np.log([row[2:5] for row in rows]) - bus_data.NEW_BUS, axis=1)
    assert (47 - distances.argsort().argsort())[:9].tolist() == [47, 34, 18, 5, 22, 46, 28, 23, 36]
    assert [row[0].startswith("Simulated") for row in rows] == [False] * 9 + [True] * 38


def test_paper_sheet_has_the_printed_equation_and_nine_row_estimates():
    values = read_cells(render_cached("bus_cost"), True)
    displayed = {
        round(value, 2)
        for (sheet, _), value in values.items()
        if sheet == "The paper" and isinstance(value, float)
    }
    assert displayed >= {278.76, 334.51, 232.23, 169.51}


def test_simulated_records_reproduce_the_printed_equation_and_errors():
    _, *rows = simulate_sustainment_table()
    frame = pd.DataFrame(rows, columns=["Record", "Hours", "SC", "Duration", "Set"])
    training, test = frame[frame.Set == "train"], frame[frame.Set == "test"]
    fit = smf.ols("Hours ~ SC + Duration", training).fit()
    assert (len(training), len(test)) == (221, 95)
    assert fit.params.tolist() == pytest.approx([-7924.07, 111, 1345.49], rel=1e-4)
    assert fit.rsquared_adj == pytest.approx(0.75, abs=0.001)
    assert (fit.resid**2).mean() ** 0.5 == pytest.approx(26_928, abs=1)
    assert ((test.Hours - fit.predict(test)) ** 2).mean() ** 0.5 == pytest.approx(48_089, abs=1)
    assert frame.Hours.min() > 0
    assert frame.Record.str.startswith("Simulated").all()


if __name__ == "__main__":
    for template in TEMPLATES:
        (TEMPLATE_DIRECTORY / f"{template}.xlsx").write_bytes(render_template(template))
