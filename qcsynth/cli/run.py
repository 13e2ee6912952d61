"""``qcsynth run``."""

import json
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from qcsynth import defaults
from qcsynth.cli.advice import DRY_RUN_HELP, print_estimate
from qcsynth.cli.options import (
    COUPLING_HELP,
    OBJECTIVE_HELP,
    SAVE_HELP,
    add_backend_argument,
    add_connection_arguments,
    parse_key_value,
    parse_number_list,
)
from qcsynth.cli.output import check_output_path, save_circuit
from qcsynth.errors import InputError

if TYPE_CHECKING:
    from qcsynth.runs.run import Run

SUMMARY = "Search for a circuit, or resume a search."

# Every other option is a setting, which reaches the library under the name that TOML files use.
_COMMAND_OPTIONS = ("command", "json", "out", "save", "quiet", "token_cap", "dry_run", "options")
_STOP_MESSAGES = {
    "target": "target reached",
    "budget": "budget spent",
    "token_cap": "stopped by the token cap; a higher cap resumes it",
}


def add_arguments(parser: ArgumentParser) -> None:
    """Add the subcommand's options to ``parser``."""
    parser.argument_default = SUPPRESS  # a setting that is not given takes the library's default
    parser.set_defaults(out=None, save=None, quiet=False, token_cap=None, dry_run=False, options=[])
    _add_task_arguments(parser)
    _add_search_arguments(parser)
    _add_output_arguments(parser)
    _add_model_arguments(parser)
    _add_paper_arguments(parser)
    _add_window_arguments(parser)


def _add_task_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("task")
    add = group.add_argument
    add("--qubits", type=int, metavar="N", help="number of qubits in the register (default: 25)")
    add("--gates", type=int, metavar="N", help="number of gates a circuit may have (default: 35)")
    add(
        "--angles",
        type=parse_number_list,
        metavar="A,B,...",
        help="the angles that RY may take, or none to leave RY out (default: 0.1,0.42,1.0)",
    )
    add("--degrees", action="store_true", help="read the given angles as degrees, not radians")
    add("--objective", help=OBJECTIVE_HELP)
    add("--coupling", help=COUPLING_HELP)
    add_backend_argument(group)


def _add_search_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("search").add_argument
    add(
        "--strategy",
        help="how candidates are proposed: window (default), paper, greedy, hill-climb, anneal, "
        "random, another built-in name or MODULE:CLASS",
    )
    add(
        "--option",
        dest="options",
        action="append",
        type=parse_key_value,
        metavar="KEY=VALUE",
        help="an argument of your own strategy's constructor; repeat the option for several",
    )
    add(
        "--blind",
        dest="scored",
        action="store_false",
        help="hide the per-qubit scores from the window or greedy strategy",
    )
    add(
        "--budget",
        type=int,
        metavar="N",
        help=f"maximum number of steps (default: {defaults.BUDGET})",
    )
    add(
        "--seed",
        type=int,
        metavar="N",
        help="seed of the initial circuit and of the strategy's choices (default: 0)",
    )
    add("--start", metavar="FILE", help="begin from this circuit, or from this journal's best one")
    add(
        "--start-band",
        type=parse_number_list,
        metavar="LOW,HIGH",
        help="draw initial circuits until one scores strictly between LOW and HIGH",
    )
    add(
        "--target",
        type=float,
        metavar="SCORE",
        help="stop when this score is reached (default: the objective's known maximum)",
    )


def _add_output_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add(
        "--out",
        metavar="FILE.jsonl",
        help=f"write or resume this journal (default: a file in {defaults.JOURNALS}/)",
    )
    add("--save", metavar="FILE", help=SAVE_HELP)
    add("--quiet", action="store_true", help="do not show a progress bar")
    add("--dry-run", action="store_true", help=DRY_RUN_HELP)


def _add_model_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("model")
    add = group.add_argument
    add(
        "--model",
        help="the language model: local:HUB_ID_OR_FOLDER, openvino:HUB_ID_OR_FOLDER or "
        f"openai:NAME (default: {defaults.MODEL})",
    )
    add_connection_arguments(group)
    add("--prompt", metavar="FILE", help="use the prompt template in this file")
    add(
        "--no-grammar",
        dest="grammar",
        action="store_false",
        help="do not constrain replies with a grammar or a JSON schema",
    )
    add("--top-k", type=int, metavar="K", help="show the K best candidates in the prompt")
    add("--notes", action="store_true", help="let the model write notes for its later prompts")


def _add_paper_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("paper strategy").add_argument
    add(
        "--as-published",
        action="store_true",
        help="follow the authors' code: their initial circuits, feedback and 500-token limit, "
        "and no check of a reply's length or angles",
    )
    add("--system", metavar="TEXT", help="use this system message; an empty TEXT sends none")
    add(
        "--no-memory",
        dest="memory",
        action="store_false",
        help="show a new random circuit at every step, so that replies are independent",
    )
    add(
        "--feedback",
        choices=("previous", "gap", "best", "history"),
        help="what the prompt reports: the change from the previous circuit (default), the gap "
        "below the best, the change from the best, or every earlier circuit and score",
    )
    add("--no-feedback", dest="feedback", action="store_false", help="report no score to the model")
    add("--flipped", action="store_true", help="reverse the sign of the feedback, as a control")
    add(
        "--restart-every",
        type=int,
        metavar="N",
        help="return to the best circuit every N steps, or never if N is 0 (default: 15)",
    )


def _add_window_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("window strategy").add_argument
    add(
        "--proposer",
        help="what fills each window: model (default), or one of the controls random, h-cnots, "
        "ladder and bell",
    )
    add("--size", type=int, metavar="K", help="number of qubits in a window (default: 4 or 5)")
    add(
        "--slack",
        type=int,
        metavar="N",
        help="number of gates that a window may use beyond one for each qubit (default: 0)",
    )
    add(
        "--no-reuse",
        dest="reuse",
        action="store_false",
        help="do not try a successful window again on other qubits",
    )
    add(
        "--no-fallback",
        dest="fallback",
        action="store_false",
        help="do not make random local edits when windows stop improving the score",
    )


def execute_command(arguments: Namespace) -> int:
    """Run the search or estimate its cost, print the result, and return the exit status."""
    from pathlib import Path

    from qcsynth.search.estimate import estimate_run, find_resumable_run
    from qcsynth.search.runner import execute_run
    from qcsynth.search.settings_table import create_config_from_table

    settings = _collect_settings(arguments)
    config = create_config_from_table(settings)
    check_output_path("--save", arguments.save, [arguments.out, *_list_input_files(settings)])
    path = Path(arguments.out) if arguments.out else None
    if arguments.dry_run:
        print_estimate(estimate_run(config, find_resumable_run(config, path)), arguments.json)
        return 0
    run = execute_run(config, path, arguments.token_cap, show_progress=not arguments.quiet)
    try:
        print(_format_result(run, arguments), flush=True)
    finally:  # a closed or full standard output must not prevent the saving
        save_circuit(run.circuit, arguments.save)
    return 0


def _collect_settings(arguments: Namespace) -> dict[str, Any]:
    from qcsynth.search.settings_table import SETTING_NAMES

    options = dict(arguments.options)
    for name in options:
        if name in SETTING_NAMES:
            raise InputError(
                f"{name} is a setting of the run, so --option cannot give it to a strategy; "
                "use its own command-line option, or rename the strategy's argument"
            )
    settings = {key: value for key, value in vars(arguments).items() if key not in _COMMAND_OPTIONS}
    return {**options, **settings, "params": dict(settings.get("params", []))}


def _list_input_files(settings: Mapping[str, object]) -> list[str | None]:
    """List the files that ``settings`` name, including the modules of the user's own code."""
    files: list[str | None] = [
        value
        for key, value in settings.items()
        if key in ("start", "prompt", "coupling") and isinstance(value, str)
    ]
    for key in ("objective", "strategy"):
        module_name, separator, _ = str(settings.get(key)).partition(":")
        if separator and (module := sys.modules.get(module_name.removesuffix(".py"))):
            files.append(vars(module).get("__file__"))
    return files


def _format_result(run: Run, arguments: Namespace) -> str:
    from qcsynth.runs.notices import NEW_OUTPUT_HINT, describe_dropped_parameter

    advice = run.advice
    if advice and arguments.out:
        advice += NEW_OUTPUT_HINT
    if arguments.json:
        return json.dumps(run.to_dict() | {"advice": advice})
    stop_message = _STOP_MESSAGES[run.stop_reason]
    lines = [
        f"score    {run.start_score:.4f} -> {run.best_score:.4f}",
        f"steps    {len(run.step_records)} in {run.seconds:.1f} s, {stop_message}",
        f"calls    {run.oracle_calls} to the oracle, {run.model_calls} to the model",
    ]
    if run.settings["model"]:
        lines.append(f"replies  {run.invalid_replies} invalid, {sum(run.tokens):,} tokens")
    lines += [f"circuit  {list(run.circuit.gates)}", f"journal  {run.path}"]
    lines += [f"note     {describe_dropped_parameter(name)}" for name in run.dropped_parameters]
    if advice:
        lines.append(f"advice   {advice}")
    return "\n".join(lines)
