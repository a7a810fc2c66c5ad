"""Refresh leaps_answers.json with R's leaps: `python -m tests.models.subsets.make_leaps_answers`."""

import json
import subprocess
from pathlib import Path

from tests.models.subsets.simulated_subsets import simulate_candidates

ANSWERS_PATH = Path(__file__).with_name("leaps_answers.json")
# The arguments of `simulate_candidates`.
TABLES = ((60, 20, 0, 1), (60, 20, 5, 2), (40, 20, 20, 3), (25, 9, 3, 4))
R_PROGRAM = """
data <- read.csv(file("stdin"))
result <- summary(leaps::regsubsets(cost ~ ., data, nbest = 3, nvmax = ncol(data) - 1))
masks <- result$which[, -1] %*% 2^(seq_len(ncol(data) - 1) - 1)
write.table(cbind(masks, result$bic, result$cp)[order(result$bic), ], row.names = FALSE, col.names = FALSE)
"""


def run_leaps(table):
    """Return the bit mask, BIC and Cp of each subset that leaps finds on `table`, lowest BIC first."""
    frame, cost = simulate_candidates(*table)
    text = frame.assign(cost=cost).to_csv(index=False)
    output = subprocess.check_output(["Rscript", "-e", R_PROGRAM], input=text, text=True)
    return [[round(float(value), 6) for value in line.split()] for line in output.splitlines()]


if __name__ == "__main__":
    ANSWERS_PATH.write_text(json.dumps([run_leaps(table) for table in TABLES]) + "\n")
