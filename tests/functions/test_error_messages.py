"""A snapshot test of error messages. To accept a change, run this file as a module."""

from pathlib import Path

from xlcostml import CellError, call
from xlcostml.functions.dispatch import evaluate_formula
from xlcostml.functions.examples import (
    CASE_RANGE,
    DESCRIPTIONS_RANGE,
    EQUATION_MODEL,
    HISTORY_RANGE,
    OUTCOMES_RANGE,
)
from xlcostml.functions.formulas import Call, Reference

SNAPSHOT = Path(__file__).with_name("error_messages.txt")
KNN = Call("CML_KNN_FIT", HISTORY_RANGE, 3)
ZERO_COST = Reference("WithAZeroCost", [*HISTORY_RANGE.value, ("Oak", 0, 100, 12, "LEO")])
TWO_ROWS = Reference("TwoRows", HISTORY_RANGE.value[:3])
WIDE = Reference("Wide", [["Cost", "A", "B", "C"], [1, 2, 7, 1], [2, 3, 5, 9], [4, 9, 1, 5]])

BAD_OPTIONS = [
    *(
        "froms=power",
        "form=powr",
        "power",
        "k=1,000",
        "k=2.5",
        "k=abc",
        "scale=maybe",
        "k=3; k=4",
        "lambda=1",
    ),
    *("form=triad", "test=30", "folds=1", "folds=9999", "min=1", "cost=Price", "estimate=ping; form=power"),
]
FAILING_FORMULAS = [
    *(Call("CML_KNN", HISTORY_RANGE, None, CASE_RANGE, options) for options in BAD_OPTIONS),
    Call("CML_KN", HISTORY_RANGE),
    Call("CML_VERSION", 1),
    Call("CML_FIT", HISTORY_RANGE, "RIDG"),
    Call("CML_FIT", HISTORY_RANGE),
    Call("CML_KNN", HISTORY_RANGE, 40),
    Call("CML_KNN", HISTORY_RANGE, ((1, 2),)),
    Call("CML_KNN", HISTORY_RANGE, Reference("NA()", CellError("#N/A"))),
    Call("CML_ENET", HISTORY_RANGE, 0.1),
    Call("CML_OLS", ZERO_COST, "power"),
    Call("CML_OLS", WIDE),
    Call("CML_OLS", HISTORY_RANGE, "power", ((0, 60, "LEO"),)),
    Call("CML_OLS", HISTORY_RANGE, "exponential", ((1e9, 60, "LEO"),)),
    Call("CML_GD", HISTORY_RANGE, 50),
    Call("CML_SVR", HISTORY_RANGE, None, CASE_RANGE, "form=linear; loss=percent"),
    Call("CML_SVR", HISTORY_RANGE, -1),
    Call("CML_MUPE", HISTORY_RANGE, None, CASE_RANGE, "min Weight=1; max Weight=0"),
    Call("CML_MUPE", HISTORY_RANGE, None, CASE_RANGE, "min Wieght=1"),
    Call("CML_BAYES", HISTORY_RANGE, (("Weight", 0.7),)),
    Call("CML_BAYES", HISTORY_RANGE, (("Weight", 0.7, 0),)),
    Call("CML_BAYES", HISTORY_RANGE, None, CASE_RANGE, "prior Weight=0.7"),
    Call("CML_FOREST", HISTORY_RANGE, 1e7),
    Call("CML_BOOST", HISTORY_RANGE, 1e7),
    Call("CML_NEURAL", HISTORY_RANGE, 1e5),
    Call("CML_PREDICT", "hello"),
    Call("CML_PREDICT", "KNN | Cost | 14 rows | #" + "0" * 20),
    Call("CML_INTERVAL", KNN),
    Call("CML_INTERVAL", KNN, CASE_RANGE, 80),
    Call("CML_PERCENTILE", KNN, CASE_RANGE),
    Call("CML_COEF", KNN),
    Call("CML_COEF", EQUATION_MODEL, "Mass"),
    Call("CML_RULES", KNN),
    Call("CML_FORMULA", KNN),
    Call("CML_FORMULA", EQUATION_MODEL, "A1:B1"),
    Call("CML_FORMULA", EQUATION_MODEL, "A1,B1,C1+1"),
    Call("CML_NEIGHBORS", KNN, HISTORY_RANGE),
    Call("CML_SCORE", KNN, "MAP3E"),
    Call("CML_SCORE", Call("CML_KNN_FIT", HISTORY_RANGE, 14)),
    Call("CML_COMPARE", TWO_ROWS),
    Call("CML_COMPARE", HISTORY_RANGE, None, "KNN, magic"),
    Call("CML_COMPARE", ZERO_COST, None, None, "rank=mape"),
    Call("CML_TUNE", HISTORY_RANGE, "OLS"),
    Call("CML_TUNE", HISTORY_RANGE, "ENET", ((1, 2, 3),)),
    Call("CML_SIMILAR", DESCRIPTIONS_RANGE, "submarine"),
    Call("CML_CLUSTER", HISTORY_RANGE, 20),
    Call("CML_CLASSIFY", OUTCOMES_RANGE, "maybe"),
    Call("CML_CLASSIFY", OUTCOMES_RANGE, "yes", CASE_RANGE, "method=forest; k=3"),
    Call("CML_HELP", "KNNN"),
]


def render_error_messages():
    results = ((formula, evaluate_formula(formula)) for formula in FAILING_FORMULAS)
    return "".join(f"{formula.formula}\n    {result.code} {result.reason}\n" for formula, result in results)


def test_error_messages_match_the_snapshot():
    assert render_error_messages() == SNAPSHOT.read_text(encoding="utf-8")


def test_unexpected_exception_is_returned_as_an_error_value(monkeypatch):
    monkeypatch.setattr("xlcostml.functions.estimation.get_cached_model", lambda cell: 1 / 0)
    assert call("CML_PREDICT", "model").code == "#NUM!"


if __name__ == "__main__":
    SNAPSHOT.write_text(render_error_messages(), encoding="utf-8")
