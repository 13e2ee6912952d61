"""What the chapters share: our recordings, a reader's own runs, tables and saved benchmarks."""

import json
import math
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from qcsynth import Run, optimize, plotting, read_run, read_runs, run_sweep, verify
from qcsynth.defaults import BUDGET, MODEL
from qcsynth.experiment import Job, read_experiment
from qcsynth.models.protocol import Model
from qcsynth.models.registry import create_model
from qcsynth.report import Methods, paired, summarize
from qcsynth.runs.notices import collect_notices
from qcsynth.sweep import estimate_sweep

RUNS_DIRECTORY = Path(__file__).parent / "runs"
RESULTS_DIRECTORY = Path(__file__).parent.parent / "benchmarks" / "results"
GRANITE = "Granite 2B"
Arms = Mapping[str, Sequence[Run]]
Live = bool | str | Model | Mapping[str, Any]

plotting.apply_style()
pd.set_option("display.max_colwidth", None, "display.width", 200, "display.max_columns", None)


def load_recorded_runs(name: str, *arm_names: str) -> dict[str, list[Run]]:
    """Load the book's runs in ``runs/NAME``, after parsing every reply again and rescoring it.

    Args:
        name: The experiment.
        *arm_names: The arms to load. The default is all of them.

    Returns:
        The runs of each arm.

    Raises:
        RuntimeError: A journal does not verify, or a run is unfinished.
    """
    directory = RUNS_DIRECTORY / name
    if (file := directory.with_suffix(".toml")).exists():
        jobs = read_experiment(file, arms=arm_names)
        labelled = [(job.arm, _read_job_run(job)) for job in jobs]
    else:
        labelled = [(run.header["label"] or name, run) for run in read_runs(directory)]
    labelled = [(arm, run) for arm, run in labelled if arm in arm_names or not arm_names]
    if not (verdict := verify(str(run.path) for _, run in labelled)):
        raise RuntimeError(f"the journals do not verify: {verdict.differences}")
    if not all(run.finished for _, run in labelled):
        raise RuntimeError(f"{directory} is unfinished; `make record EXPERIMENT={file}` resumes it")
    return {
        key: [run for arm, run in labelled if arm == key] for key in arm_names or dict(labelled)
    }


def _read_job_run(job: Job) -> Run:
    """Read a job's journal up to the experiment's budget, which the journal may exceed."""
    run = read_run(job.path)
    budget = job.table.get("budget", BUDGET)
    assert isinstance(budget, int)
    return run.with_limits({"budget": budget, "target": run.limits["target"]})


def run_live_experiment(
    name: str, live: Live, *arm_names: str, pool: bool = False
) -> dict[str, list[Run]]:
    """Run or resume ``runs/NAME.toml`` on the reader's model. A paid model costs money.

    Args:
        name: The experiment.
        live: The chapter's ``LIVE`` setting, which the quickstart describes.
        *arm_names: The arms to run. The default is all of them.
        pool: Whether to return the runs of all these arms as one arm.

    Returns:
        The arms whose runs have all finished, named after the model. An incomplete arm is left
        out, because the runs that finish first are those that reach the target.
    """
    if not live:
        return {}
    file = RUNS_DIRECTORY / f"{name}.toml"
    recorded_model = tomllib.loads(file.read_text()).get("model", MODEL)
    # The embedded runtime needs no extra, and runs the same SmolLM2 weights.
    rerun = _parse_live(
        live, recorded_model.replace("openvino:HuggingFaceTB", "local:HuggingFaceTB")
    )
    out, token_cap, is_dry_run = (rerun.pop(key, None) for key in ("out", "token_cap", "dry_run"))
    jobs = read_experiment(file, out, rerun, arm_names)
    print(estimate_sweep(jobs))
    if is_dry_run:
        return {}
    sweep = run_sweep(file, out=out, rerun=rerun, arms=arm_names, token_cap=token_cap)
    finished = {run.path: run for run in sweep.runs if run.finished}
    print(f"{len(finished)} of {len(jobs)} runs are finished, in {sweep.folder}.")
    for notice in sweep.notices:
        print(notice)

    model_label, paths_by_label = _get_model_label(rerun["model"]), defaultdict(list)
    for job in jobs:
        label = model_label if pool or len(arm_names) == 1 else f"{model_label}, {job.arm}"
        paths_by_label[label].append(job.path)
    arms = {}
    for label, paths in paths_by_label.items():
        if finished.keys() >= set(paths):
            arms[label] = [finished[path] for path in paths]
        else:
            print(
                f"{label!r} is not shown until all its runs finish. Run this cell to resume them."
            )
    return arms


def run_live_text_tasks(
    runs: Sequence[Run], tasks: Sequence[Any], live: Live
) -> dict[str, list[Run]]:
    """Repeat the book's runs of text tasks, which no experiment file holds, on the reader's model.

    Args:
        runs: The book's runs, which give the seeds and budgets.
        tasks: The task of each run.
        live: The chapter's ``LIVE`` setting, which the quickstart describes.

    Returns:
        One arm, named after the model, or none until all its runs have finished.
    """
    if not live:
        return {}
    rerun = _parse_live(live, runs[0].settings["model"] or MODEL)
    out, token_cap, is_dry_run = (rerun.pop(key, None) for key in ("out", "token_cap", "dry_run"))
    call_count = sum(run.model_calls for run in runs)
    token_count = sum(sum(run.tokens) for run in runs)
    print(f"In all, at most {call_count} model calls. Ours took {token_count:,} tokens.")
    if is_dry_run:
        return {}
    live_runs: list[Run] = []
    for task, recorded in zip(tasks, runs):
        seed, budget = recorded.settings["seed"], recorded.limits["budget"]
        path = out and Path(out, f"{seed}.jsonl")
        run = optimize(
            task, "paper", seed=seed, budget=budget, out=path, token_cap=token_cap, **rerun
        )
        live_runs.append(run)
        if not run.finished:
            break
        if token_cap is not None:
            token_cap = max(token_cap - sum(run.tokens), 0)
    for notice in collect_notices(live_runs):
        print(notice)
    return {_get_model_label(rerun["model"]): live_runs} if live_runs[-1].finished else {}


def _parse_live(live: Live, default_model: str) -> dict[str, Any]:
    """Return ``LIVE`` as a dictionary of settings that always names a model."""
    if isinstance(live, Mapping):
        return {"model": default_model, **live}
    return {"model": default_model if live is True else live}


def _get_model_label(model: str | Model) -> str:
    return f"yours: {model if isinstance(model, str) else create_model(model).name}"


def get_tuned_controls(task: str) -> Methods:
    """Return the window strategy's controls, each at the size that did best on tuning seeds."""
    ranked = (
        load_benchmark_results("control_sizes").query("task == @task").sort_values(["mean", "size"])
    )
    sizes = ranked.groupby("proposer")["size"].last()
    tuned = {name: {"proposer": name, "size": int(sizes[name])} for name in sizes.index}
    order = ("ladder", "h-cnots", "random")
    return {f"control: {n}": tuned[n] for n in order} | {"control: bell": {"proposer": "bell"}}


def format_mean_ci(mean: float, half_width: float, number_format: str = ".2f") -> str:
    """Format a mean and the half-width of its interval, leaving out any that is NaN."""
    if math.isnan(mean):
        return ""
    mean = round(mean, int(number_format[-2])) + 0.0  # so that nothing reads -0.00
    return f"{mean:{number_format}}" + (
        "" if math.isnan(half_width) else f" ± {half_width:{number_format.lstrip('+')}}"
    )


def format_summary_table(arms: Arms, *columns: str) -> pd.DataFrame:
    """Tabulate each arm's mean best score, its 95% interval, ``columns`` and its run count."""
    rows = summarize(arms)
    rows["mean best"] = list(map(format_mean_ci, rows["best"], rows["ci95"]))
    names = {
        "success": "runs with Q ≥ 0.8",
        "at_target": "solved runs",
        "steps": "median steps",
        "start": "mean initial",
    }
    return rows.rename(columns=names)[["mean best", *columns, "runs"]].round(2)


def format_paired_table(arms: Arms, reference: str) -> pd.DataFrame:
    """Tabulate each arm's mean best score, and its paired difference from the reference arm's."""
    gaps = paired(arms, reference)
    columns = {
        "difference": [
            format_mean_ci(m, h, "+.2f") for m, h in gaps[["difference", "ci95"]].values
        ],
        "p": ["" if math.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}" for p in gaps["p"]],
    }
    return (
        format_summary_table(arms)[["mean best"]].join(pd.DataFrame(columns, gaps.index)).fillna("")
    )


def get_best_scores(arms: Arms) -> dict[str, list[float]]:
    """Return each run's best score, rounded so that equal scores tie."""
    return {name: [round(run.best_score, 9) for run in runs] for name, runs in arms.items()}


def get_best_score_within(run: Run, gates: int) -> float:
    """Return a run's best score among its initial circuit and those of at most ``gates`` gates."""
    short = [step["score"] or 0 for step in run.steps if len(step["circuit"] or ()) <= gates]
    return max([run.start_score, *short])


def pool_runs(arms: Arms) -> list[Run]:
    """Return the runs of all ``arms`` in one list."""
    return [run for runs in arms.values() for run in runs]


def tabulate_by_query(runs: Iterable[Run]) -> pd.DataFrame:
    """Tabulate each run's initial score, and its best after each query of 15 steps."""
    rows = [[max(run.history[: n + 1]) for n in (0, 15, 30, 45)] for run in runs]
    return pd.DataFrame(rows, columns=["start", "query 1", "query 2", "query 3"]).round(2)


def load_benchmark_results(name: str) -> pd.DataFrame:
    """Load a saved benchmark's rows. The table's ``attrs`` give the machine and versions."""
    saved = json.loads((RESULTS_DIRECTORY / f"{name}.json").read_text())
    rows = pd.DataFrame(saved.pop("rows"))
    rows.attrs = saved
    return rows
