"""Time the Python, search and command-line interfaces beside an earlier commit, in one run.

Each version has a process and an empty numba cache of its own. The two take turns on each
workload, and each keeps its shortest time, which excludes compilation.
"""

import tempfile
from contextlib import chdir

import workloads
from checkouts import request_reply, start_workers
from saving import save_results
from timing import create_parser

ROUND_COUNT = 7


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("commit", help="the commit to compare with")
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        names = list(workloads.create_workloads())
    with start_workers("workloads.py", arguments.commit) as workers:
        for name in [name for name in names if "step" in name] if arguments.quick else names:
            rounds = [
                [float(request_reply(worker, name)) for worker in workers]
                for _ in range(ROUND_COUNT)
            ]
            baseline_seconds, current_seconds = map(min, zip(*rounds))
            rows.append(
                {
                    "what": name,
                    "baseline_seconds": baseline_seconds,
                    "current_seconds": current_seconds,
                }
            )
            print(f"{current_seconds / baseline_seconds:5.2f} times as long: {name}", flush=True)
    save_results("regression", rows, baseline=arguments.commit, quick=arguments.quick)


if __name__ == "__main__":
    main()
