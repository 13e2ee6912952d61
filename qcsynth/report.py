"""Compare many runs: group them into arms, run matching baselines, and tabulate."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from qcsynth.circuit import Circuit
from qcsynth.defaults import SUCCESS
from qcsynth.errors import InputError, format_value
from qcsynth.runs.run import Run
from qcsynth.search.hidden_pairs import MAX_DESIGN_SIZE, REFERENCE_METHODS, PairDesign
from qcsynth.search.identity import hash_json
from qcsynth.search.runner import optimize
from qcsynth.statistics import compute_mean_ci95
from qcsynth.tasks.objectives import SCORE_TOLERANCE, Function, HiddenPairs, Oracle
from qcsynth.tasks.task import Problem

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Runs = Iterable[Run] | Mapping[str, Sequence[Run]]
Methods = Mapping[str, Mapping[str, object]]

BASELINES: Methods = {
    "greedy": {"strategy": "greedy"},
    "greedy-blind": {"strategy": "greedy", "scored": False},
    "hill-climb": {"strategy": "hill-climb"},
    "anneal": {"strategy": "anneal"},
    "random": {"strategy": "random"},
}
MAX_VALUE_CHARACTERS = 30  # An arm's name shows this much of the end of a setting's value.
MAX_PLOTTED_STEPS = 1000
_LINE_STYLES = ("-", "--", "-.", ":")


def group_runs(runs: Runs) -> dict[str, list[Run]]:
    """Group runs into arms, whose runs differ only in their seed and initial candidate.

    Args:
        runs: The runs. A mapping from names to runs is taken as already grouped.

    Returns:
        The runs of each arm. An arm is named by its label or strategy, followed by the settings
        that distinguish it from other arms with that name.
    """
    if isinstance(runs, Mapping):
        return {name: list(arm) for name, arm in runs.items()}
    arms: dict[str, list[Run]] = {}
    for run in runs:
        arms.setdefault(json.dumps(_get_arm_settings(run), sort_keys=True), []).append(run)
    all_settings = [_get_arm_settings(arm[0]) for arm in arms.values()]
    named_arms: dict[str, list[Run]] = {}
    for settings, arm in zip(all_settings, arms.values()):
        name = _format_arm_name(settings, all_settings)
        named_arms[f"{name} #{len(named_arms) + 1}" if name in named_arms else name] = arm
    return named_arms


def _get_arm_settings(run: Run) -> dict[str, object]:
    """Return the settings that ``run`` shares with every other run of its arm."""
    header, settings = run.header, run.settings
    arm_settings = {
        "name": header["label"] or settings["strategy"],
        **{key: value for key, value in settings.items() if key not in ("seed", "options")},
        **{
            f"option {key}" if key == "name" or key in settings else key: value
            for key, value in settings["options"].items()
        },
        **run.limits,
        "server": header["endpoint"],
        "revision": header["revision"],
        # A sweep replays each of its journals on the current code, so the hash is irrelevant.
        "code": None if header["label"] else header.get("code"),
    }
    return {key: value for key, value in arm_settings.items() if value is not None}


def _format_arm_name(settings: dict[str, object], all_settings: list[dict[str, object]]) -> str:
    """Return a printable name, with the ``settings`` that differ among arms of the same name."""
    same_name_arms = [other for other in all_settings if other["name"] == settings["name"]]
    keys = dict.fromkeys(key for arm in [settings, *same_name_arms] for key in arm)
    differences = [
        f"{key}={str(settings.get(key))[-MAX_VALUE_CHARACTERS:]}"
        for key in keys
        if any(other.get(key) != settings.get(key) for other in same_name_arms)
    ]
    name = " ".join([str(settings["name"]), *differences])
    return "".join(character if character.isprintable() else " " for character in name)


def rivals(
    runs: Iterable[Run],
    methods: Methods | Iterable[str] | None = None,
    *,
    objective: str | Oracle | Function[Circuit] | None = None,
) -> dict[str, list[Run]]:
    """Run other methods on the tasks, seeds, initial circuits, budgets and targets of some runs.

    Args:
        runs: The runs to match.
        methods: A list of strategy names, which may include ``"greedy-blind"``, or a mapping from
            a label to arguments of :func:`qcsynth.optimize`. The default is every baseline,
            after the four reference methods if the objective is ``hidden-pairs``.
        objective: Your own objective, for runs that were read from its journals.

    Returns:
        For each method, one run for each of ``runs``.

    Raises:
        InputError: A method is unknown, or ``objective`` is missing or gives other scores than
            a journal records.
    """
    runs = list(runs)
    tasks = [_load_task(run, objective) for run in runs]
    if methods is None:
        methods = [*_select_reference_methods(runs), *BASELINES]
    if not isinstance(methods, Mapping):
        names = [methods] if isinstance(methods, str) else methods
        methods = {name: BASELINES.get(name, {"strategy": name}) for name in names}
    return {
        name: [_run_matched_method(run, task, method) for run, task in zip(runs, tasks)]
        for name, method in methods.items()
    }


def _load_task(run: Run, objective: str | Oracle | Function[Circuit] | None) -> Problem:
    """Return the task of ``run``, and check that ``objective`` reproduces its scores."""
    if objective is None:
        return run.task
    task = run.get_task(objective)
    for candidate, recorded in [(run.start, run.start_score), (run.circuit, run.best_score)]:
        if abs((score := task.objective.score(candidate).value) - recorded) > SCORE_TOLERANCE:
            raise InputError(
                f"objective={format_value(objective)} gives {score:g} to a circuit that "
                f"{run.path or 'the run'} scored {recorded:g}; pass the objective of that run"
            )
    return task


def _select_reference_methods(runs: Sequence[Run]) -> list[str]:
    """Return the names of the hidden-pairs methods that support every one of ``runs``."""
    if not runs or not all(isinstance(run.task.objective, HiddenPairs) for run in runs):
        return []
    qubits = max(run.settings["qubits"] for run in runs)
    return [str(method.name) for method in REFERENCE_METHODS if qubits <= method.max_qubits]


def _run_matched_method(run: Run, task: Problem, method: Mapping[str, object]) -> Run:
    """Run ``method`` on ``task``, with the seed, initial candidate and limits of ``run``."""
    budget, target = run.limits["budget"], run.limits["target"]
    arguments: dict[str, Any] = {
        "seed": run.settings["seed"],
        "start": run.start,
        "budget": budget,
        "target": math.inf if target is None else target,
    }
    if method.get("strategy") == PairDesign.name:
        arguments["design_size"] = min(max(budget, 1), MAX_DESIGN_SIZE)
    return optimize(task, **{**arguments, **method})


def paired(runs: Runs, reference: str) -> pd.DataFrame:
    """Compare each arm's best scores with those of a reference arm, run by run.

    Two finished runs form a pair if they have the same seed, initial candidate and objective.

    Args:
        runs: The runs, or a mapping from the name of each arm to its runs.
        reference: The name of the arm whose scores are subtracted.

    Returns:
        One row for each other arm. ``pairs`` is the number of pairs, ``difference`` their mean
        difference, ``ci95`` the half-width of its 95% interval, and ``p`` the p-value of a
        two-sided paired t-test.

    Raises:
        InputError: No arm is named ``reference``, or an arm repeats a seed, so that its pairs
            are ambiguous.
    """
    arms = group_runs(runs)
    if reference not in arms:
        raise InputError(f"there is no arm {format_value(reference)}; there are {', '.join(arms)}")
    indexed_arms = {name: _index_best_scores(name, arm) for name, arm in arms.items()}
    reference_scores = indexed_arms.pop(reference)
    rows = {}
    for name, scores in indexed_arms.items():
        differences = [
            score - reference_scores[key]
            for key, score in scores.items()
            if key in reference_scores
        ]
        rows[name] = [len(differences), *run_paired_t_test(differences)]
    return pd.DataFrame.from_dict(rows, "index", columns=["pairs", "difference", "ci95", "p"])


def _index_best_scores(arm_name: str, runs: Iterable[Run]) -> dict[str, float]:
    """Return the best score of each finished run, under the key that identifies its pair."""
    scores = {}
    for run in runs:
        if not run.finished:
            continue
        seed, objective = run.settings["seed"], run.settings["objective"]
        # A user's objective keeps its pairs when it is imported from another module.
        if isinstance(objective, dict) and "function" in objective:
            objective = objective["function"].partition(":")[2]
        key = hash_json([seed, run.header["start"], objective])
        if key in scores:
            raise InputError(
                f"the arm {format_value(arm_name)} repeats seed {seed}, so its runs cannot be "
                "paired; keep one run for each seed, or give each run its own seed"
            )
        scores[key] = run.best_score
    return scores


def run_paired_t_test(differences: Sequence[float]) -> tuple[float, float, float]:
    """Test whether paired differences have a mean of zero.

    Args:
        differences: One difference for each pair.

    Returns:
        The mean, the half-width of its 95% interval, and the two-sided p-value. The p-value is
        NaN if there are fewer than two differences or they are all equal.
    """
    mean, half_width = compute_mean_ci95(differences)
    if not half_width > SCORE_TOLERANCE:
        return mean, half_width, math.nan
    standard_error = np.std(differences, ddof=1) / math.sqrt(len(differences))
    tail_probability = special.stdtr(len(differences) - 1, -abs(mean) / standard_error)
    return mean, half_width, float(2 * tail_probability)


def summarize(runs: Runs, success: float = SUCCESS) -> pd.DataFrame:
    """Tabulate the results of each arm.

    Args:
        runs: The runs, or a mapping from the name of each arm to its runs.
        success: The score at which a run counts as a success.

    Returns:
        One row for each arm. ``start`` and ``best`` are mean scores of the finished runs, and
        ``unfinished`` counts the others. ``ci95`` is the half-width of the 95% interval of
        ``best``. ``success`` and ``at_target`` count the runs that reach ``success`` and their
        target, and ``steps`` is the median. Calls and tokens are totals over all runs.
    """
    rows = {}
    for name, arm in group_runs(runs).items():
        finished = [run for run in arm if run.finished]
        mean_best, half_width = compute_mean_ci95([run.best_score for run in finished])
        step_counts = [len(run.steps) for run in finished]
        rows[name] = {
            "runs": len(arm),
            "unfinished": len(arm) - len(finished),
            "start": compute_mean_ci95([run.start_score for run in finished])[0],
            "best": mean_best,
            "ci95": half_width,
            "success": sum(run.steps_to(success) is not None for run in finished),
            "at_target": sum(run.stop_reason == "target" for run in finished),
            "steps": float(np.median(step_counts)) if finished else math.nan,
            "model_calls": sum(run.model_calls for run in arm),
            "invalid": sum(run.invalid_replies for run in arm),
            "tokens": sum(sum(run.tokens) for run in arm),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def plot_progress(runs: Runs, ax: "Axes | None" = None) -> "Axes":
    """Plot each arm's mean best score against the step, with a 95% band.

    A run that reached its target keeps its score. Unfinished runs are excluded, and the legend
    gives their number.

    Args:
        runs: The runs, or a mapping from the name of each arm to its runs.
        ax: The matplotlib axes to draw on. By default new ones are created.

    Returns:
        The axes.
    """
    from qcsynth import plotting

    ax = plotting.get_axes(ax)
    for index, (name, arm) in enumerate(group_runs(runs).items()):
        histories = [run.history for run in arm if run.finished]
        last_step = max((run.limits["budget"] for run in arm), default=0)
        point_count = min(last_step, MAX_PLOTTED_STEPS) + 1
        steps = np.unique(np.linspace(0, last_step, point_count).round().astype(int))
        intervals = [
            compute_mean_ci95([history[min(step, len(history) - 1)] for history in histories])
            for step in steps
        ]
        mean, half_width = np.array(intervals).T
        band = np.array([mean - half_width, mean + half_width])
        if all(min(history) >= 0 and max(history) <= 1 + SCORE_TOLERANCE for history in histories):
            band = band.clip(0, 1)
        colour = plotting.PALETTE[index % len(plotting.PALETTE)]
        label = _format_legend_label(name, len(histories), len(arm) - len(histories))
        ax.plot(steps, mean, _LINE_STYLES[index % len(_LINE_STYLES)], color=colour, label=label)
        ax.fill_between(steps, *band, color=colour, alpha=0.15, lw=0)
    ax.set(xlabel="step", ylabel="best score")
    ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _format_legend_label(name: str, finished_count: int, unfinished_count: int) -> str:
    """Return a label that matplotlib neither parses as mathematics nor hides."""
    unfinished = f", {unfinished_count} unfinished" if unfinished_count else ""
    return f"{name} (n = {finished_count}{unfinished})".replace("$", r"\$").lstrip("_")
