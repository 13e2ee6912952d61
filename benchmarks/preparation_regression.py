"""Compare `prepare` with an earlier commit on the 35 small states, in one run.

The two versions take turns on each state, on all pairs and on a line. Times are CPU seconds, after
imports and compilation. Where the current version needs more CNOTs, it runs again at higher efforts
until it does not.
"""

import json
import subprocess
from itertools import product
from typing import Any

from checkouts import request_reply, start_workers
from preparation_targets import WARM_UP_STATES, list_benchmark_states
from saving import Row, save_results
from scipy.stats import gmean
from timing import create_parser

MAP_NAMES = ("all pairs", "line")
HIGHER_EFFORTS = (4, 16)
MAX_QUICK_QUBITS = 3


def request_preparation(
    worker: subprocess.Popen[str], target: str, map_name: str, **options: Any
) -> Row:
    """Return the CNOT count and the seconds that ``worker`` measures for one case."""
    request = {"target": target, "map": map_name, "options": options}
    return dict(json.loads(request_reply(worker, json.dumps(request))))


def measure_case(workers: list[subprocess.Popen[str]], target: str, map_name: str) -> Row:
    """Return both versions' CNOT counts and times at their default settings."""
    row: Row = {"target": target, "map": map_name}
    for version, worker in zip(("baseline", "current"), workers):
        result = request_preparation(worker, target, map_name)
        row |= {f"{version}_{quantity}": value for quantity, value in result.items()}
    print(row, flush=True)
    return row


def raise_effort(worker: subprocess.Popen[str], row: Row) -> Row:
    """Return the first effort that matches the baseline's count, or else the highest one."""
    effort, cnot_count = 1, row["current_cnots"]
    for higher_effort in HIGHER_EFFORTS:
        if cnot_count > row["baseline_cnots"]:
            effort = higher_effort
            result = request_preparation(worker, row["target"], row["map"], effort=effort)
            cnot_count = result["cnots"]
            print(f"{row['target']}, {row['map']}, effort {effort}: {result}", flush=True)
    return {"final_effort": effort, "final_cnots": cnot_count}


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("commit", help="the commit to compare with")
    arguments = parser.parse_args()
    states = list_benchmark_states()
    if arguments.quick:
        states = [state for state in states if state.qubit_count <= MAX_QUICK_QUBITS]
    with start_workers("preparation_worker.py", arguments.commit) as workers:
        for worker, target, map_name in product(workers, WARM_UP_STATES, MAP_NAMES):
            request_preparation(worker, target, map_name)
        rows = [measure_case(workers, state.name, name) for state in states for name in MAP_NAMES]
        rows = [row | raise_effort(workers[1], row) for row in rows]
    for quantity in ("seconds", "cnots"):
        ratio = gmean([row[f"current_{quantity}"] / row[f"baseline_{quantity}"] for row in rows])
        print(f"{quantity}: {ratio:.3f} times those of {arguments.commit}, in the geometric mean")
    save_results("preparation_regression", rows, baseline=arguments.commit, quick=arguments.quick)


if __name__ == "__main__":
    main()
