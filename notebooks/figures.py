"""Figures that several chapters draw."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import Arms
from matplotlib.axes import Axes

from qcsynth import plotting
from qcsynth.defaults import SUCCESS
from qcsynth.report import plot_progress
from qcsynth.statistics import compute_mean_ci95


def move_legend_below(ax: Axes, columns: int = 2) -> None:
    """Move the legend of ``ax`` below the figure, where it covers no data."""
    if legend := ax.get_legend():
        legend.remove()
    handles, labels = ax.get_legend_handles_labels()
    ax.figure.legend(handles, labels, loc="outside lower center", ncols=columns, columnspacing=0.8)


def plot_mean_progress(arms: Arms, label: str = "best Q", height: float = 3.8) -> Axes:
    """Plot each arm's mean best score against the step, with its 95% confidence interval."""
    ax = plot_progress(arms, plt.subplots(figsize=(5.6, height))[1])
    ax.set(ylabel=f"{label}: mean and 95% band")
    return ax


def plot_initial_and_best(arms: Arms, reported: Iterable[Sequence[float]], model: str) -> None:
    """Plot each run's best score against its initial score, with the paper's ``reported`` pairs."""
    _, ax = plt.subplots(figsize=(5.6, 4.2))
    ax.axline((0, 0), slope=1, color="grey", lw=1, label="no gain")
    ax.axhline(SUCCESS, color="black", lw=1.3, ls=":", label="success threshold")
    ax.plot(*zip(*reported), label=f"{model}, as reported", **plotting.REPORTED)
    for (name, runs), marker in zip(arms.items(), cycle("os^vP")):
        ax.plot(*zip(*((run.start_score, run.best_score) for run in runs)), marker, label=name)
    ax.set(xlabel="initial Q", ylabel="best Q", xlim=(-0.01, None), ylim=(0, 1.05))
    move_legend_below(ax)
    plt.show()


def plot_score_strip(values: Mapping[str, Sequence[float]], label: str) -> Axes:
    """Plot a row for each arm, with a dot for each run and the mean with its 95% interval."""
    _, ax = plt.subplots(figsize=(5.6, 1.2 + 0.3 * len(values)))
    for row, scores in enumerate(values.values()):
        run_label, mean_label = (None, None) if row else ("one run", "mean and 95% interval")
        y_positions = row + np.linspace(-0.25, 0.25, len(scores))
        ax.plot(
            scores, y_positions, "o", ms=3.5, alpha=0.5, color=plotting.PALETTE[0], label=run_label
        )
        mean, half_width = compute_mean_ci95(scores)
        ax.errorbar(
            mean,
            row,
            xerr=half_width,
            fmt="s",
            capsize=3,
            color=plotting.PALETTE[1],
            label=mean_label,
        )
    ax.set(xlabel=label, yticks=range(len(values)), yticklabels=values)
    ax.set_ylim(len(values) - 0.5, -0.5)
    return ax


def plot_stacked_fractions(counts: pd.DataFrame, label: str) -> Axes:
    """Plot each row of ``counts`` as a stacked bar of fractions of the row's total."""
    size, fractions = (5.6, 1.3 + 0.35 * len(counts)), counts.div(counts.sum(axis=1), axis=0)
    ax: Axes = fractions.plot.barh(stacked=True, figsize=size, xlabel=label)
    ax.invert_yaxis()
    move_legend_below(ax, 5)
    return ax
