"""A finished or unfinished run, and the functions that read runs from journals."""

import base64
import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from qcsynth.circuit import Circuit
from qcsynth.errors import InputError, format_value
from qcsynth.models.protocol import DROPPED_PARAMETERS_KEY
from qcsynth.runs.advice import diagnose_invalid_replies
from qcsynth.runs.journal import read_journal
from qcsynth.runs.recorded_task import rebuild_task
from qcsynth.runs.records import (
    InvalidStep,
    Limits,
    Outcome,
    Record,
    StepRecord,
    StopReason,
    ValidStep,
    count_tokens,
    get_stop_threshold,
)
from qcsynth.runs.schema import Header, Identity, Step, encode_step
from qcsynth.runs.transcript import Transcript
from qcsynth.tasks.objectives import SCORE_TOLERANCE, Function, Oracle, resolve_objective
from qcsynth.tasks.task import Problem

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class Run[C = Circuit]:
    """What :func:`optimize` returns and :func:`read_run` reads.

    A notebook displays it as a plot of its scores, followed by its transcript.

    Attributes:
        header: The journal's first line.
        path: The journal, if there is one.
        limits: The budget and the target in force. Steps past them are not part of the run.
        history: The best score after 0, 1, 2, ... steps.
        step_records: The steps as typed objects, each a ``ValidStep`` or an ``InvalidStep``.
    """

    def __init__(
        self,
        header: Header,
        records: Sequence[Record],
        path: Path | None = None,
        *,
        task: Problem[C] | None = None,
        limits: Limits | None = None,
        interruption: StopReason | None = None,
    ) -> None:
        self.header, self.path = header, path
        self.limits = limits or get_recorded_limits(header, records)
        self.history = [self.start_score]
        self.step_records: list[StepRecord] = []
        self._task, self._interruption = task, interruption
        self._best_step: ValidStep | None = None
        self._records: list[Record] = []
        budget, threshold = self.limits["budget"], get_stop_threshold(self.limits)
        best_score = self.start_score
        for record in records:
            if len(self.step_records) >= budget or best_score >= threshold:
                break
            self._records.append(record)
            if isinstance(record, ValidStep) and record.outcome is Outcome.IMPROVED:
                self._best_step, best_score = record, record.score
            if isinstance(record, StepRecord):
                self.step_records.append(record)
                self.history.append(best_score)

    @cached_property
    def steps(self) -> list[Step]:
        """One dict for each step, with the keys of the journal."""
        return [encode_step(step) for step in self.step_records]

    @property
    def settings(self) -> Identity:
        """Everything that identifies the run, apart from its initial candidate and its server."""
        return self.header["settings"].copy()

    @cached_property
    def task(self) -> Problem[C]:
        """The task. A journal never imports a user's objective; :meth:`get_task` supplies it."""
        return self._task or rebuild_task(self.settings, self.path)

    def get_task(self, objective: str | Oracle | Function[Circuit] | None = None) -> Problem[C]:
        """Return the task, with a user's objective supplied.

        Args:
            objective: The objective that the run used. It is ignored if that was a built-in one.

        Returns:
            The task, for the run's seed.

        Raises:
            InputError: ``objective`` cannot be loaded, or the run's candidates are text.
        """
        if objective is None:
            return self.task
        return rebuild_task(self.settings, self.path, resolve_objective(objective))

    def with_limits(self, limits: Limits) -> Run[C]:
        """Return the run as it stood under lower limits.

        Args:
            limits: A dict of ``budget`` and ``target``, such as another run's ``limits``.

        Returns:
            A run of the steps that were taken before ``limits`` were reached.
        """
        return Run(self.header, self._records, self.path, task=self._task, limits=limits)

    @property
    def start(self) -> C:
        """The initial circuit, or other candidate."""
        return self.task.decode(self.header["start"])

    @property
    def start_score(self) -> float:
        """The score of the initial candidate."""
        return self.header["start_score"]

    @property
    def best_score(self) -> float:
        """The highest score reached."""
        return self.history[-1]

    @property
    def circuit(self) -> C:
        """The first circuit, or other candidate, that reached the highest score."""
        return self.task.decode(self._best_step.candidate) if self._best_step else self.start

    def steps_to(self, score: float) -> int | None:
        """Count the steps that the run took to reach a score.

        Args:
            score: The score to reach.

        Returns:
            The number of steps, or None if the run never reached ``score``.
        """
        threshold = score - SCORE_TOLERANCE
        return next((count for count, best in enumerate(self.history) if best >= threshold), None)

    @property
    def stop_reason(self) -> StopReason:
        """``target`` or ``budget``; otherwise ``token_cap``, ``failed`` or ``unfinished``."""
        if self._interruption:
            return self._interruption
        if self.best_score >= get_stop_threshold(self.limits):
            return StopReason.TARGET
        if len(self.step_records) >= self.limits["budget"]:
            return StopReason.BUDGET
        return StopReason.UNFINISHED

    @property
    def finished(self) -> bool:
        """Whether the run reached its target or used its whole budget."""
        return self.stop_reason in (StopReason.TARGET, StopReason.BUDGET)

    @property
    def oracle_calls(self) -> int:
        """The number of steps that scored a new candidate."""
        return sum(isinstance(step, ValidStep) and not step.is_repeat for step in self.step_records)

    @property
    def model_calls(self) -> int:
        """The number of steps that called the model."""
        return sum(step.call is not None for step in self.step_records)

    @property
    def invalid_replies(self) -> int:
        """The number of steps whose reply was rejected."""
        return sum(isinstance(step, InvalidStep) for step in self.step_records)

    @property
    def tokens(self) -> tuple[int, int]:
        """The prompt tokens and completion tokens, including calls that never became a step."""
        return count_tokens(self._records)

    @property
    def seconds(self) -> float:
        """The total duration of the steps."""
        return sum(step.seconds for step in self.step_records)

    @property
    def dropped_parameters(self) -> list[str]:
        """The parameters that the server rejected in any step, such as ``temperature``."""
        names: set[str] = set()
        for step in self.step_records:
            if step.call and isinstance(
                listed := step.call.details.get(DROPPED_PARAMETERS_KEY), list
            ):
                names.update(map(str, listed))
        return sorted(names)

    @property
    def advice(self) -> str | None:
        """What to change, if most replies were invalid."""
        diagnosis = diagnose_invalid_replies(self.step_records)
        return str(diagnosis) if diagnosis else None

    def to_dict(self) -> dict[str, object]:
        """Return the summary that ``qcsynth run --json`` prints."""
        prompt_tokens, completion_tokens = self.tokens
        return {
            "qubits": self.settings.get("qubits"),
            "start_score": self.start_score,
            "best_score": self.best_score,
            "circuit": self.task.encode(self.circuit),
            "degrees": False,
            "steps": len(self.step_records),
            "oracle_calls": self.oracle_calls,
            "model_calls": self.model_calls,
            "invalid_replies": self.invalid_replies,
            "stop_reason": self.stop_reason.value,
            "seconds": self.seconds,
            "tokens": {"prompt": prompt_tokens, "completion": completion_tokens},
            "dropped_parameters": self.dropped_parameters,
            "advice": self.advice,
            "journal": str(self.path) if self.path else None,
        }

    def draw(self, ax: "Axes | None" = None) -> "Figure":
        """Plot every step's score and the best score so far.

        Args:
            ax: The matplotlib axes to draw on. By default a new figure is created.

        Returns:
            The figure.
        """
        from qcsynth.plotting import draw_history

        return draw_history(self.history, [step["score"] for step in self.steps], ax)

    def get_transcript(self, step: int | None = None) -> Transcript:
        """Return the prompt, reasoning, reply, circuit, score and outcome of each step.

        Args:
            step: The number of the only step to include, counted from 1. The default is all.

        Returns:
            An object that prints as text, and that a notebook displays as expandable rows.

        Raises:
            InputError: The run has no step with that number.
        """
        if step is None:
            return Transcript(self._summarize_scores(), self.step_records)
        if step not in range(1, len(self.step_records) + 1):
            raise InputError(
                f"step cannot be {format_value(step)}; the run's steps are numbered from 1 to "
                f"{len(self.step_records)}"
            )
        return Transcript(self._summarize_scores(), [self.step_records[int(step) - 1]])

    def _summarize_scores(self) -> str:
        return (
            f"Run of strategy {self.settings['strategy']}: initial score {self.start_score:.3f}, "
            f"best {self.best_score:.3f} in {len(self.step_records)} steps "
            f"(stop reason: {self.stop_reason})"
        )

    def _repr_html_(self) -> str:
        image = base64.b64encode(self._repr_png_()).decode()
        description = "The score of each step, and the best score so far"
        plot = f'<img src="data:image/png;base64,{image}" alt="{description}">'
        return plot + self.get_transcript()._repr_html_()

    def _repr_png_(self) -> bytes:
        from qcsynth.plotting import render_png

        return render_png(self.draw())

    def __repr__(self) -> str:
        return f"<{self._summarize_scores()}>"


def get_recorded_limits(header: Header, records: Sequence[Record]) -> Limits:
    """Return the limits under which a journal was last written."""
    return (records[-1].limits if records else None) or header["limits"]


def read_run(path: str | os.PathLike[str]) -> Run:
    """Read one journal.

    Args:
        path: The journal.

    Returns:
        The run, finished or not.

    Raises:
        InputError: The file is unreadable, damaged or not a journal.
    """
    return Run(*read_journal(Path(path)), Path(path))


def read_runs(paths: Paths) -> list[Run]:
    """Read several journals.

    Args:
        paths: Journals, or directories that are searched for ``.jsonl`` files.

    Returns:
        One run for each journal.

    Raises:
        InputError: A file is unreadable, damaged or not a journal, or a directory holds none.
    """
    return [read_run(path) for path in find_journals(paths)]


def read_best_circuit(path: str | os.PathLike[str], qubits: int | None = None) -> Circuit:
    """Read the best circuit of a journal.

    Args:
        path: The journal.
        qubits: The size of the register. The default is the run's own.

    Returns:
        The first circuit that reached the run's highest score.

    Raises:
        InputError: The file is not a journal of circuits, or ``qubits`` is too small.
    """
    circuit = read_run(path).circuit
    return circuit if qubits is None else Circuit(qubits, circuit.gates)


def find_journals(paths: Paths) -> list[Path]:
    """List the journals at or below ``paths``, each once, with seed 2 before seed 10.

    Raises:
        InputError: A directory holds no ``.jsonl`` file.
    """
    journals: dict[Path, Path] = {}
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        files = sorted(path.rglob("*.jsonl"), key=lambda file: (file.parent, len(file.name), file))
        if path.is_dir() and not files:
            raise InputError(f"there are no journals in {path}; give a directory of .jsonl files")
        journals |= {file.resolve(): file for file in files or [path]}
    return list(journals.values())
