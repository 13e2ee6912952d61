"""``qcsynth report``."""

import json
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from qcsynth import defaults
from qcsynth.cli.advice import print_advice
from qcsynth.cli.output import (
    check_output_path,
    convert_table_to_json,
    format_table,
    write_atomically,
)
from qcsynth.cli.table_export import format_csv, format_latex
from qcsynth.errors import InputError, format_value

if TYPE_CHECKING:
    from pandas import DataFrame

    from qcsynth.runs.run import Run

SUMMARY = "Summarise journals in a table and a figure."
EXPORT_FORMATS = {"csv": format_csv, "latex": format_latex}


def add_arguments(parser: ArgumentParser) -> None:
    """Add the subcommand's options to ``parser``."""
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="journals, or directories that contain them")
    add("--figure", metavar="FILE", help="save a plot of the best score at each step to this file")
    add(
        "--format",
        choices=tuple(EXPORT_FORMATS),
        help="print one table in this format instead of aligned text",
    )
    add(
        "--success",
        type=float,
        default=defaults.SUCCESS,
        metavar="SCORE",
        help=f"count a run as a success if it reaches this score (default: {defaults.SUCCESS})",
    )
    add("--against", metavar="ARM", help="add each arm's paired difference from this arm")
    add(
        "--rivals",
        nargs="*",
        metavar="STRATEGY",
        help="run these strategies on that arm's initial circuits and budgets (default: every "
        "baseline, and the reference methods of hidden-pairs)",
    )
    add(
        "--objective",
        metavar="MODULE:FUNCTION",
        help="your own objective, for running baselines on journals that used it",
    )


def execute_command(arguments: Namespace) -> int:
    """Print the tables, save the figure, and return the exit status."""
    from qcsynth.report import group_runs, paired, plot_progress, rivals, summarize
    from qcsynth.runs.notices import collect_notices
    from qcsynth.runs.run import read_runs

    if arguments.json and arguments.format:
        raise InputError(f"--json conflicts with --format {arguments.format}; give one of them")
    check_output_path("--figure", arguments.figure)
    runs = read_runs(arguments.paths)
    arms, reference = group_runs(runs), arguments.against
    if arguments.rivals is not None:
        reference = _select_reference_arm(arms, reference)
        baselines = rivals(arms[reference], arguments.rivals or None, objective=arguments.objective)
        arms |= {f"rival: {name}": arm for name, arm in baselines.items()}
    tables = {"arms": summarize(arms, arguments.success)}
    if reference is not None:
        tables["paired"] = paired(arms, reference)

    if arguments.json:
        document = {name: convert_table_to_json(table) for name, table in tables.items()}
        print(json.dumps(document | {"notices": collect_notices(runs)}))
    elif arguments.format:
        print(EXPORT_FORMATS[arguments.format](_join_tables(tables)))
    else:
        heading = f"\n\ndifference from {reference} in best score, paired by initial circuit:\n"
        print(heading.join(map(format_table, tables.values())))
    print_advice(runs)
    if arguments.figure:
        from qcsynth.plotting import get_figure

        write_atomically(arguments.figure, get_figure(plot_progress(arms)).savefig)
    return 0


def _select_reference_arm(arms: dict[str, list[Run]], name: str | None) -> str:
    """Return the arm that ``--rivals`` matches: ``name``, or else the only arm."""
    if name is None and len(arms) == 1:
        return next(iter(arms))
    if name is None:
        raise InputError(f"--rivals needs --against, with one of these arms: {', '.join(arms)}")
    if name not in arms:
        raise InputError(f"there is no arm {format_value(name)}; there are {', '.join(arms)}")
    return name


def _join_tables(tables: dict[str, DataFrame]) -> DataFrame:
    """Return the summary with the paired differences, if there are any, as further columns."""
    if "paired" not in tables:
        return tables["arms"]
    differences = tables["paired"].rename(columns={"ci95": "difference_ci95"})
    differences = differences.astype(float).reindex(tables["arms"].index)
    differences["pairs"] = differences["pairs"].fillna(0).astype(int)
    return tables["arms"].join(differences)
