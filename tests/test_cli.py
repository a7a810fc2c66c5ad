"""The command-line interface. Every table except the nuclear plants is simulated."""

import csv
import os
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import pytest

from tests.report_helpers import add_name_column, open_workbook, read_sheet_table
from tests.simulated import simulate_programs
from xlcostml import __version__, call
from xlcostml.cli import main
from xlcostml.examples import NUCLEAR_PLANTS
from xlcostml.workbooks.reading import read_file

FAST_METHOD_FLAGS = ("--methods", "RIDGE", "KNN")


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("xlcostml.cli.compilation.has_uncached_kernels", lambda _: False)
    write_csv(tmp_path / "buses.csv", add_name_column(simulate_programs(12)))

    def run_main(*arguments):
        monkeypatch.setattr(sys, "argv", ["xlcostml", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, *capsys.readouterr()

    return run_main


@pytest.fixture
def forbid_analysis(monkeypatch):
    monkeypatch.setattr(
        "xlcostml.cli.reporting.analyse", lambda *_, **__: pytest.fail("analyse must not be called")
    )


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def normalize_whitespace(text):
    return " ".join(text.split())


def test_compare_prints_the_ranking_in_80_columns_and_writes_the_report(run_cli, tmp_path):
    exit_code, stdout, stderr = run_cli("compare", NUCLEAR_PLANTS)
    assert (exit_code, stderr) == (0, "")
    assert stdout.isascii()
    assert max(map(len, stdout.splitlines())) < 80
    ranking = read_sheet_table(
        open_workbook((tmp_path / "nuclear_plants-report.xlsx").read_bytes())["Ranking"], "Rank"
    )
    lines = stdout.split("Ranking\n")[1].splitlines()[1 : 1 + len(ranking)]
    for line, row in zip(lines, ranking, strict=True):
        assert row["Method"] in line
        assert f"{row['Typical miss']:.1%}" in line
        assert line.endswith(f"{row['Estimate']:.0f}")
        assert ("*" in line) == (row["Verdict"] == "Recommended")
    assert "32 past programs and 9 drivers" in stdout
    assert stdout.endswith("Wrote nuclear_plants-report.xlsx\n")


def test_large_errors_are_printed_in_millions(run_cli, tmp_path):
    header, *rows = simulate_programs(12)
    write_csv(tmp_path / "dollars.csv", [header, *([cost * 1e6, *rest] for cost, *rest in rows)])
    _, stdout, _ = run_cli("compare", "dollars.csv", *FAST_METHOD_FLAGS)
    ranking = read_sheet_table(
        open_workbook((tmp_path / "dollars-report.xlsx").read_bytes())["Ranking"], "Rank"
    )
    for line, row in zip(
        stdout.split("Ranking\n")[1].splitlines()[1 : 1 + len(ranking)], ranking, strict=True
    ):
        assert float(line.split()[-2].removesuffix("m")) == pytest.approx(row["RMSE"] / 1e6, rel=0.005)


def test_fit_matches_the_worksheet_function(run_cli):
    _, stdout, _ = run_cli("fit", NUCLEAR_PLANTS, "--method", "knn", "--options", "k=3; form=power")
    [*_, [estimate]] = call("CML_KNN", read_file(NUCLEAR_PLANTS).cells, 3, None, "form=power")
    assert f"Hypothetical plant {estimate:.0f} " in normalize_whitespace(stdout)
    assert "Ranking" not in stdout


@pytest.mark.parametrize(
    "arguments",
    [
        ("buses.csv", "--drivers", "Weight,Life"),
        ("buses.csv", "--drivers", "Weight", "--drivers", "life"),
        ("buses.csv", "--drivers", "Weight", "Life"),
        ("buses.csv", "--drivers=Weight,", "Life"),
        ("--drivers", "Weight", "Life", "buses.csv"),
    ],
)
def test_drivers_flag_accepts_each_list_syntax(run_cli, arguments):
    _, stdout, _ = run_cli("fit", "--method", "OLS", *arguments)
    assert "Drivers: Weight, Life\n" in stdout
    assert "1 column, because it is not among the drivers named: Orbit." in stdout


def test_headers_with_commas_and_markup_are_preserved(run_cli, tmp_path):
    write_csv(
        tmp_path / "odd.csv",
        [["[/bold]Cost", "Mass, dry", "[red]x\x1b[2J", "Orbit"], *simulate_programs(9)[1:]],
    )
    _, stdout, _ = run_cli(
        "compare", "odd.csv", "--cost", "[/bold]Cost", "--drivers", "Mass, dry", *FAST_METHOD_FLAGS
    )
    assert "Cost: [/bold]Cost\n  Drivers: Mass, dry\n" in stdout
    assert "[red]x" in stdout
    assert "\x1b" not in stdout


def test_sheet_and_range_flags_select_the_table(run_cli, tmp_path):
    workbook = openpyxl.Workbook()
    sheet = workbook.create_sheet("Past")
    for row in simulate_programs(20):
        sheet.append(row)
    workbook.save(tmp_path / "book.xlsx")
    _, stdout, _ = run_cli("fit", "book.xlsx", "--method", "OLS", "--sheet", "Past", "--range", "A1:B11")
    assert "10 past programs and 1 driver, from book.xlsx, sheet Past, A1:B11." in stdout


def test_blank_driver_is_imputed_by_default(run_cli, tmp_path):
    table = simulate_programs(12)
    table[3][2] = None
    write_csv(tmp_path / "gaps.csv", table)
    _, stdout, _ = run_cli("fit", "gaps.csv", "--method", "OLS")
    assert "12 past programs" in stdout
    assert "imputed" in stdout.lower()


def test_long_exclusion_list_is_truncated(run_cli, tmp_path):
    table = add_name_column(simulate_programs(500))
    for row in table[1:201]:
        row[3] = "TBD"
    write_csv(tmp_path / "gaps.csv", [*table, ["Total", sum(row[1] for row in table[1:])]])
    _, stdout, _ = run_cli("fit", "gaps.csv", "--method", "OLS", "--options", "missing=drop")
    section = stdout.split("Left out\n")[1].split("\n\n")[0]
    assert len(section.splitlines()) < 9
    assert '200 rows, because "Life" is "TBD", where it needs a number: Program 1,' in normalize_whitespace(
        section
    )
    assert "1 row, because it summarizes other rows: Total." in section
    assert "The report lists each one." in section


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("compare", "absent.csv"), "There is no file absent.csv"),
        (("compare", "buses.csv", "--cost", "Cots"), 'Did you mean "Cost"?'),
        (("compare", "buses.csv", "--options", "from=power"), 'Did you mean "form"?'),
        (("compare", "buses.csv", "--methods", "KNM"), 'Did you mean "KNN"?'),
        (("compare", "buses.csv", "--encoding", "klingon"), "There is no encoding named klingon"),
        (("fit", "buses.csv", "--method", "OLS", "--options", "k=3"), "k is an option of KNN"),
        (("compare", "two.csv"), 'The cost could be "Dev cost" or "Unit cost". Say which with --cost.'),
        (("fit", "two.csv", "--cost", "Dev cost", "--method", "Log OLS"), "or use --options form=linear."),
        (("template", "buss_cost"), 'Did you mean "bus_cost"?'),
        (("addin", "--out", "addin.zip"), "must end in .xlam for Excel or .oxt for Calc"),
    ],
)
def test_a_failure_is_one_line_and_writes_nothing(run_cli, tmp_path, arguments, reason):
    write_csv(
        tmp_path / "two.csv", [["Mass", "Dev cost", "Unit cost"], *([n + 1, n * n, 9 - n] for n in range(6))]
    )
    exit_code, stdout, stderr = run_cli(*arguments)
    assert (exit_code, stdout, stderr.count("\n")) == (1, "", 1)
    assert stderr.startswith("Error: ")
    assert reason in stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["buses.csv", "two.csv"]


def test_sigint_interrupts_worker_threads_and_writes_nothing(run_cli, tmp_path, monkeypatch):
    exception_types = []

    def raise_interrupt(*_, progress, **__):
        try:
            signal.raise_signal(signal.SIGINT)
        finally:
            with ThreadPoolExecutor(1) as pool:
                exception_types.append(type(pool.submit(progress, 1, 2).exception()))

    monkeypatch.setattr("xlcostml.cli.reporting.analyse", raise_interrupt)
    assert run_cli("compare", "buses.csv")[0] != 0
    assert exception_types == [KeyboardInterrupt]
    assert not (tmp_path / "buses-report.xlsx").exists()


def test_unexpected_exception_is_logged_and_prints_no_traceback(run_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XLCOSTML_LOG", "errors.log")
    monkeypatch.setattr("xlcostml.cli.reporting.analyse", lambda *_, **__: 1 / 0)
    exit_code, _, stderr = run_cli("compare", "buses.csv")
    assert (exit_code, stderr.count("\n")) == (1, 1)
    assert "Please report it" in stderr
    assert "ZeroDivisionError" in (tmp_path / "errors.log").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("output_path", "reason"),
    [
        ("buses.csv", "is the file that holds the data"),
        ("absent/report.xlsx", "does not exist"),
        ("report.pdf", "must end in .xlsx"),
        (".", "is a directory"),
        ("mine.xlsx", "add --overwrite"),
    ],
)
def test_invalid_output_path_is_rejected_before_the_analysis(
    run_cli, tmp_path, forbid_analysis, output_path, reason
):
    openpyxl.Workbook().save(tmp_path / "mine.xlsx")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    exit_code, _, stderr = run_cli("compare", "buses.csv", "--out", output_path)
    assert exit_code == 1
    assert reason in stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_report_is_overwritten_only_if_unmodified(run_cli, tmp_path):
    command, report = ("fit", "buses.csv", "--method", "OLS"), tmp_path / "buses-report.xlsx"
    assert [run_cli(*command)[0] for _ in range(2)] == [0, 0]
    workbook = openpyxl.load_workbook(report)
    workbook.create_sheet("My notes")
    workbook.save(report)
    assert run_cli(*command)[0] == 1
    assert "My notes" in openpyxl.load_workbook(report).sheetnames
    assert run_cli(*command, "--overwrite")[0] == 0
    assert "My notes" not in openpyxl.load_workbook(report).sheetnames
    assert (
        run_cli("fit", report, "--sheet", "Data", "--method", "OLS", "--out", report, "--overwrite")[0] == 1
    )


def test_report_of_another_file_with_the_same_name_is_not_replaced(run_cli, tmp_path):
    (tmp_path / "other").mkdir()
    write_csv(tmp_path / "other" / "buses.csv", simulate_programs(9))
    assert run_cli("fit", "buses.csv", "--method", "OLS")[0] == 0
    content = (tmp_path / "buses-report.xlsx").read_bytes()
    assert "add --overwrite" in run_cli("fit", "other/buses.csv", "--method", "OLS")[2]
    assert (tmp_path / "buses-report.xlsx").read_bytes() == content
    assert run_cli("fit", tmp_path / "buses.csv", "--method", "OLS")[0] == 0


def test_addin_does_not_replace_a_file_without_overwrite(run_cli, tmp_path):
    (tmp_path / "mine.oxt").write_text("mine")
    assert "add --overwrite" in run_cli("addin", "--out", "mine.oxt")[2]
    assert (tmp_path / "mine.oxt").read_text() == "mine"
    assert run_cli("addin", "--out", "mine.oxt", "--overwrite")[0] == 0
    assert zipfile.is_zipfile(tmp_path / "mine.oxt")


def test_hidden_cells_are_counted_and_never_copied(run_cli, tmp_path):
    workbook = openpyxl.Workbook()
    for index, row in enumerate(add_name_column(simulate_programs(12))):
        workbook.active.append([*row, 7654321 + index**2 if index else "Private margin"])
    workbook.active["A4"] = "Private program"
    workbook.active.row_dimensions[4].hidden = workbook.active.column_dimensions["F"].hidden = True
    workbook.save(tmp_path / "book.xlsx")
    _, stdout, _ = run_cli("fit", "book.xlsx", "--method", "OLS")
    assert "1 row, because it is hidden: row 4." in stdout
    assert "1 column, because it is hidden: column F." in stdout
    with zipfile.ZipFile(tmp_path / "book-report.xlsx") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert (b"Private" in content, b">76543" in content, b"Program 1" in content) == (False, False, True)


@pytest.mark.parametrize("name", ["group", "time", "weights", "exclude"])
def test_row_flags_equal_their_options(run_cli, tmp_path, name):
    header, *rows = simulate_programs(18)
    marks = (
        [*row, index % 7 == 0 if name == "exclude" else 1 + index // 2] for index, row in enumerate(rows)
    )
    write_csv(tmp_path / "marked.csv", [[*header, "Mark"], *marks])
    command = ("fit", "marked.csv", "--method", "OLS")
    result = run_cli(*command, f"--{name}", "Mark")
    assert result[0] == 0
    assert result == run_cli(*command, "--options", f"{name}=Mark")
    assert '"Mrak"' in run_cli(*command, f"--{name}", "Mrak")[2]


def test_templates_are_listed_and_written_without_overwriting(run_cli, tmp_path):
    assert "my_estimate" in run_cli("template")[1]
    assert run_cli("template", "analogies")[:2] == (0, "Wrote analogies.xlsx\n")
    assert openpyxl.load_workbook(tmp_path / "analogies.xlsx").sheetnames
    assert "add --overwrite" in run_cli("template", "analogies")[2]


@pytest.mark.parametrize(("name", "part"), [("a.xlam", "xl/vbaProject.bin"), ("a.oxt", "description.xml")])
def test_addin_format_follows_the_file_extension(run_cli, tmp_path, name, part):
    assert run_cli("addin", "--out", name)[0] == 0
    with zipfile.ZipFile(tmp_path / name) as archive:
        assert part in archive.namelist()


def test_help_and_version_do_not_import_numpy():
    for flag, expected in (("--help", "compare"), ("--version", f"xlcostml {__version__}")):
        command = [sys.executable, "-X", "importtime", "-m", "xlcostml", flag]
        process = subprocess.run(command, capture_output=True, text=True, check=True)
        assert expected in process.stdout
        assert "numpy" not in process.stderr


def test_unencodable_characters_are_replaced_in_console_output(tmp_path):
    write_csv(tmp_path / "buses.csv", [["Cost", "Масса", "Durée", "Orbit"], *simulate_programs(9)[1:]])
    command = [sys.executable, "-m", "xlcostml", "fit", "buses.csv", "--method", "OLS"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=True)
    assert "Drivers: ?????, Durée" in process.stdout.decode("cp1252")
