"""The results of Macarone-Palmieri and Lo Franco, arXiv:2602.03466, and tables that show them.

Every constant is as the paper reports it. The means and medians that the functions compute from
those constants are ours.
"""

from collections.abc import Mapping, Sequence

import pandas as pd
from common import Arms

from qcsynth.defaults import SUCCESS

# Table 1 (GPT-5.1, 20 qubits): the gate count, initial Q and final Q of each run.
TABLE_1 = [
    (25, 0.23, 0.70), (30, 0.20, 0.67), (30, 0.23, 0.70), (35, 0.48, 0.99), (40, 0.24, 0.24),
    (40, 0.24, 0.43), (45, 0.25, 0.38), (45, 0.35, 0.35), (45, 0.22, 0.83),
]  # fmt: skip

# Tables 2 and 3 (GPT-5.2, 25 qubits): each run's initial Q, and its best Q after each query.
# The paper's "no improv." is a repeated score here, and a query marked "done" has no entry.
TABLE_2_BY_QUERY = {
    "A": (0.47, 0.48, 0.66, 1.00),
    "B": (0.05, 0.77, 0.77, 0.77),
    "C1": (0.45, 1.00),
    "C2": (0.45, 0.99),
    "D1": (0.11, 0.32, 0.32, 0.32),
    "D2": (0.32, 0.32, 0.32, 0.32),
    "D3": (0.32, 0.32, 0.32, 0.32),
    "E": (0.22, 0.92),
    "F": (0.20, 0.96),
    "G": (0.19, 0.52, 0.52, 0.52),
    "H": (0.16, 0.98),
}
TABLE_3_BY_QUERY = {
    "A": (0.16, 0.63, 0.63, 0.68),
    "B": (0.20, 0.96),
    "C": (0.29, 0.72, 0.72, 0.72),
    "D": (0.33, 0.59, 0.76, 1.00),
}

# The initial Q and final Q of the same runs.
TABLE_2 = {run: (scores[0], scores[-1]) for run, scores in TABLE_2_BY_QUERY.items()}
TABLE_3 = {run: (scores[0], scores[-1]) for run, scores in TABLE_3_BY_QUERY.items()}

# Table 4 (GPT-5.2, 25 qubits): the final Q of runs A to J in each arm.
TABLE_4 = {
    "no restart": [0.87, 1.00, 0.83, 1.00, 1.00, 0.96, 0.80, 0.77, 0.94, 0.67],
    "no feedback": [1.00, 0.24, 0.84, 0.67, 1.00, 0.92, 0.80, 0.69, 0.43, 0.79],
}

# Section 3.5: the hill climber's best Q in ten runs, by initial Q.
HILL_CLIMB = {0.02: 0.16, 0.08: 0.29}

# Appendix B (4 to 5 qubits): the mean gain in Q, the figure that follows it after "±", and the
# initial Q and final Q of the best run.
APPENDIX_B = {
    "Zephyr-7B-beta": (0.20, 0.15, 0.40, 0.50),
    "DeepSeek-R1-Distill-Llama-8B": (0.30, 0.20, 0.70, 0.94),
}


def tabulate_queries(table: Mapping[str, Sequence[float]]) -> pd.DataFrame:
    """Return ``table`` with a row for each run. A query that a run did not need is NaN."""
    columns = ["initial", "query 1", "query 2", "query 3"]
    return pd.DataFrame(list(table.values()), index=list(table), columns=columns)


def compare_with_table_2(arms: Arms) -> pd.DataFrame:
    """Summarise the final scores of Table 2, and then the best scores of each of ``arms``."""
    scores_by_name = {"GPT-5.2, from Table 2": [final for _, final in TABLE_2.values()]}
    for name, runs in arms.items():
        scores_by_name[name] = [round(run.best_score, 9) for run in runs]
    rows = {}
    for name, values in scores_by_name.items():
        scores = pd.Series(values)
        rows[name] = {
            "runs with Q = 1": f"{(scores >= 1).sum()} of {len(scores)}",
            f"runs with Q ≥ {SUCCESS}": f"{(scores >= SUCCESS).sum()} of {len(scores)}",
            "median": f"{scores.median():.2f}",
            "mean": f"{scores.mean():.2f}",
        }
    return pd.DataFrame.from_dict(rows, "index")
