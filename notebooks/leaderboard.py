"""Run the benchmark suite on a model, and compare it with every reference method.

Usage: python notebooks/leaderboard.py [--model NAME] [--strategy MODULE:CLASS] [--arm NAME] ...

It takes every option of `qcsynth sweep`. `--arm hidden-pairs` selects all the arms of that task.
"""

import json
import math
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from common import (
    GRANITE,
    RUNS_DIRECTORY,
    Arms,
    format_mean_ci,
    get_tuned_controls,
    load_recorded_runs,
)
from scipy.optimize import LinearConstraint, milp

from qcsynth import InputError, Noisy, Run, ServiceError, Task, optimize, read_run
from qcsynth.circuit import Edge
from qcsynth.cli.advice import print_estimate
from qcsynth.cli.output import convert_table_to_json, print_diagnostic
from qcsynth.cli.parser import build_parser
from qcsynth.cli.sweep import get_rerun_settings, run_sweep_from_arguments
from qcsynth.errors import suggest_name
from qcsynth.experiment import Job, read_experiment
from qcsynth.report import BASELINES, paired, rivals, summarize
from qcsynth.search.hidden_pairs import REFERENCE_METHODS, PairDesign
from qcsynth.sweep import Sweep, estimate_sweep

SUITE = RUNS_DIRECTORY / "leaderboard.toml"
HIDDEN_PAIRS = RUNS_DIRECTORY / "hidden-pairs.toml"
OURS = "SmolLM2-360M"
THRESHOLD = str(PairDesign.name)
# A user's strategy replaces the paper's in this arm, which sets none of the paper's options.
STRATEGY_ARM = "paper's loop"


class TaskResults(NamedTuple):
    """One task's part of the leaderboard: its best known score, and a row for each method."""

    best_known: float
    table: pd.DataFrame


def find_best_cover(task: Task, noise: Noisy) -> list[Edge]:
    """Return the edges of the GHZ states that cover every qubit and are least likely to fail."""
    edges = task.edges or ()
    # A forest needs one H for each tree, and its trees number its qubits less its edges.
    costs = [math.log((1 - noise.one_qubit) / (1 - noise.edge_error(*edge))) for edge in edges]
    coverage = LinearConstraint([[q in edge for edge in edges] for q in range(task.qubits)], lb=1)
    indicators = milp(costs, constraints=coverage, integrality=1).x
    return [edge for edge, indicator in zip(edges, indicators) if indicator > 0.5]


def compute_best_known(run: Run) -> float:
    """Return the maximum of the objective of ``run`` or, with noise, the best cover's score."""
    task, noise = run.task, run.task.objective
    if not (isinstance(task, Task) and isinstance(noise, Noisy)):
        return task.maximum or math.nan
    cover = find_best_cover(task, noise)
    tree_count = task.qubits - len(cover)
    cnot_success = math.prod(1 - noise.edge_error(*edge) for edge in cover)
    return (1 - noise.one_qubit) ** tree_count * cnot_success


def run_competing_methods(task_name: str, runs: list[Run]) -> dict[str, list[Run]]:
    """Return our ``runs`` of one task, then matching runs of every control and baseline."""
    return {OURS: runs, **rivals(runs, {**get_tuned_controls(task_name), **BASELINES})}


def run_pair_methods(seeds: Iterable[int] | None = None) -> dict[str, list[Run]]:
    """Run the reference methods of hidden-pairs on ``seeds``, by default the experiment's."""
    jobs = read_experiment(HIDDEN_PAIRS, arms=[STRATEGY_ARM])
    config = jobs[0].build_config()
    seeds = [job.seed for job in jobs] if seeds is None else list(seeds)
    return {
        str(method.name): [
            optimize(config.task, method, seed=seed, budget=config.limits["budget"])
            for seed in seeds
        ]
        for method in REFERENCE_METHODS
    }


def load_pair_recordings() -> dict[str, list[Run]]:
    """Return our recorded arms of hidden-pairs. An arm counts once all its runs have finished."""
    jobs = read_experiment(HIDDEN_PAIRS)
    incomplete = {
        job.arm for job in jobs if not (job.path.exists() and read_run(job.path).finished)
    }
    complete = dict.fromkeys(job.arm for job in jobs if job.arm not in incomplete)
    recordings = load_recorded_runs(HIDDEN_PAIRS.stem, *complete) if complete else {}
    return {f"{GRANITE}, {arm}": runs for arm, runs in recordings.items()}


def tabulate_methods(arms: Arms, threshold: str | None = None) -> pd.DataFrame:
    """Return each arm's mean best score and, given a ``threshold`` arm, its paired gain over it."""
    table = summarize(arms).rename(columns={"best": "mean"})[["mean", "ci95", "unfinished"]]
    if threshold is None:
        return table
    gains = paired(arms, threshold).rename(columns={"difference": "gain", "ci95": "gain_ci95"})
    return table.join(gains[["gain", "gain_ci95", "p"]])


def format_methods(table: pd.DataFrame, decimals: int = 3) -> pd.DataFrame:
    """Return a table from ``tabulate_methods`` as text, with each interval beside its mean."""
    columns = {"mean best": [_format_mean_best(row, decimals) for _, row in table.iterrows()]}
    if "gain" in table:
        columns["gain over threshold"] = [
            format_mean_ci(gain, half_width, f"+.{decimals}f")
            for gain, half_width in zip(table["gain"], table["gain_ci95"])
        ]
    return pd.DataFrame(columns, table.index)


def _format_mean_best(row: pd.Series, decimals: int) -> str:
    unfinished = f" ({row['unfinished']:.0f} unfinished)" if row["unfinished"] else ""
    return (format_mean_ci(row["mean"], row["ci95"], f".{decimals}f") + unfinished).strip()


def select_arms(arguments: Namespace) -> dict[Path, list[str]]:
    """Return the arms that ``--arm`` selects in each experiment file, hidden-pairs first."""
    arms = {
        file: list(dict.fromkeys(job.arm for job in read_experiment(file)))
        for file in (HIDDEN_PAIRS, SUITE)
    }
    if arguments.strategy:
        arms[HIDDEN_PAIRS] = [STRATEGY_ARM]
    valid_names = [HIDDEN_PAIRS.stem, *arms[HIDDEN_PAIRS], *arms[SUITE]]
    requested = set(arguments.arms or valid_names)
    for name in sorted(requested.difference(valid_names)):
        raise InputError(f"--arm cannot be {name!r}; {suggest_name(name, valid_names)}")
    if HIDDEN_PAIRS.stem in requested:
        requested.update(arms[HIDDEN_PAIRS])
    selected = {file: [arm for arm in names if arm in requested] for file, names in arms.items()}
    return {file: names for file, names in selected.items() if names}


def run_sweeps(arguments: Namespace, selection: dict[Path, list[str]]) -> list[Sweep]:
    """Run the selected arms of each experiment file in turn, under one token cap."""
    sweeps, token_cap = [], arguments.token_cap
    for file, arms in selection.items():
        overrides = {"experiment": str(file), "arms": arms, "token_cap": token_cap}
        sweep = run_sweep_from_arguments(Namespace(**vars(arguments) | overrides))
        sweeps.append(sweep)
        if token_cap is not None:
            token_cap = max(token_cap - sum(sum(run.tokens) for run in sweep.runs), 0)
    return sweeps


def build_leaderboard(
    selection: dict[Path, list[str]], entrant: str, entrant_runs: Sequence[Run]
) -> dict[str, TaskResults]:
    """Return each selected task's results, led by those of ``entrant`` unless it is empty."""

    def select_runs(arm: str) -> list[Run]:
        return [run for run in entrant_runs if run.header["label"] == arm]

    def name_arm(arm: str) -> str:
        is_only_arm = selection[HIDDEN_PAIRS] == [STRATEGY_ARM]
        return f"yours: {entrant}" if is_only_arm else f"yours: {entrant}, {arm}"

    leaderboard = {}
    if pair_arms := selection.get(HIDDEN_PAIRS):
        arms = {name_arm(arm): select_runs(arm) for arm in pair_arms if entrant}
        arms |= load_pair_recordings() | run_pair_methods()
        leaderboard[HIDDEN_PAIRS.stem] = TaskResults(
            compute_best_known(arms[THRESHOLD][0]), tabulate_methods(arms, THRESHOLD)
        )
    if suite_arms := selection.get(SUITE):
        for name, runs in load_recorded_runs(SUITE.stem, *suite_arms).items():
            arms = {f"yours: {entrant}": select_runs(name)} if entrant else {}
            arms |= run_competing_methods(name, runs)
            leaderboard[name] = TaskResults(compute_best_known(runs[0]), tabulate_methods(arms))
    return leaderboard


def print_leaderboard(
    leaderboard: dict[str, TaskResults], sweeps: Sequence[Sweep], as_json: bool
) -> None:
    """Print ``leaderboard``, and the directories of the journals of ``sweeps``."""
    directories = list(dict.fromkeys(str(sweep.folder) for sweep in sweeps))
    if as_json:
        document = {
            "tasks": {
                name: convert_table_to_json(task.table) for name, task in leaderboard.items()
            },
            "best_known": {name: task.best_known for name, task in leaderboard.items()},
            "folder": directories[-1] if directories else None,
            "folders": directories,
        }
        print(json.dumps(document))
        return
    for name, (best_score, table) in leaderboard.items():
        threshold = f"; the threshold is {THRESHOLD}" if "gain" in table else ""
        print(f"{name}: best known {best_score:.3f}{threshold}")
        print(f"{format_methods(table).to_string()}\n")
    for directory in directories:
        print(f"journals  {directory}")


def main() -> int:
    """Run the command, and return its exit status."""
    arguments = build_parser().parse_args(["sweep", str(SUITE), *sys.argv[1:]])
    entrant = " ".join(filter(None, [arguments.strategy, arguments.model]))
    try:
        selection = select_arms(arguments)
        if arguments.dry_run:
            jobs: list[Job] = []
            for file, arms in selection.items():
                jobs += read_experiment(file, arguments.out, get_rerun_settings(arguments), arms)
            print_estimate(estimate_sweep(jobs), arguments.json)
            return 0
        sweeps = run_sweeps(arguments, selection) if entrant else []
        runs = [run for sweep in sweeps for run in sweep.runs]
        leaderboard = build_leaderboard(selection, entrant, runs)
    except (InputError, ServiceError) as error:
        print_diagnostic(f"error: {error}")
        return 2 if isinstance(error, InputError) else 1
    print_leaderboard(leaderboard, sweeps, arguments.json)
    return 1 if any(sweep.failures for sweep in sweeps) else 0


if __name__ == "__main__":
    raise SystemExit(main())
