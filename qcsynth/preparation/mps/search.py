"""Search for a short staircase from several starting circuits, within a budget of work."""

import itertools
import math
from typing import Any

import numpy as np

from qcsynth.circuit import Circuit, Edge, remap_qubits
from qcsynth.formats.matrix_product import MatrixProduct
from qcsynth.preparation.mps.bounds import SchmidtSpectra
from qcsynth.preparation.mps.construction import construct_blocks
from qcsynth.preparation.mps.contraction import Contraction
from qcsynth.preparation.mps.refinement import Refinement
from qcsynth.preparation.mps.staircase import Staircase, join_blocks
from qcsynth.preparation.problem import Problem

WORK_PER_QUBIT = 300_000  # in estimated microseconds, at effort 1
# A longer chain leaves each qubit less infidelity, so each needs more work, up to a limit.
SHORT_CHAIN_QUBITS = 16
MAX_LENGTH_FACTOR = 3
MAX_BUDGET_QUBITS = 100  # A longer chain has the budget of this many qubits.
FAILURE_BUDGET_FACTOR = 3  # The budget is this much larger until a circuit meets the fidelity.
MAX_STALLED_SWEEPS = 6
MAX_STALLED_STARTS = 2
MAX_WINDOW_WIDTH = 6
MAX_FITTED_BOND_DIMENSION = 48
RANK_FRACTION = 0.25  # The window fits the Schmidt ranks at this part of the allowed infidelity.
TRUNCATION_FRACTION = 0.05  # The fitted target is truncated by this part of the allowed infidelity.
# The loss that each starting circuit aims for, as a multiple of the allowed loss. A fit of the
# whole chain then lowers it, and the refinement inserts any reflections that are still missing.
INITIAL_LOSS_RATIOS = (2, 6, 1)


class Search:
    """The search for one chain.

    Attributes:
        best: The shortest circuit so far that meets the fidelity and is below the known count,
            or None.
        best_fidelity: The highest fidelity of any circuit so far.
    """

    def __init__(
        self,
        problem: Problem[MatrixProduct],
        spectra: SchmidtSpectra,
        known_count: float = math.inf,
    ) -> None:
        """Set up the search for a circuit with fewer CNOTs than ``known_count``.

        ``problem.graph`` must join each qubit to the next one.
        """
        self._problem, self._rng = problem, np.random.default_rng(problem.seed)
        self._qubit_count = problem.state.qubit_count
        self._max_loss = -math.log1p(-problem.max_infidelity)
        self._lower_bound = spectra.count_line_cnots(problem.max_infidelity)
        if problem.graph is None or len(problem.graph.edges) >= self._qubit_count:
            self._lower_bound = min(self._lower_bound, self._qubit_count - 1)
        # The window holds the projected qubit, the qubits of the bond, and one more for freedom.
        rank = spectra.find_max_rank(problem.max_infidelity * RANK_FRACTION)
        self._width = min(math.ceil(math.log2(rank)) + 2, MAX_WINDOW_WIDTH, self._qubit_count)
        self._budget = problem.effort * _compute_budget(self._qubit_count)
        self._directions: list[_Direction] = []
        self._best_count = known_count
        self.best: Circuit | None = None
        self.best_fidelity = 0.0

    def minimize_cnots(self) -> None:
        """Refine one starting circuit after another, until that stalls or the budget ends."""
        stalled_count = 0
        for start_index, ratio in enumerate(itertools.cycle(INITIAL_LOSS_RATIOS)):
            if start_index < 2:
                self._directions.append(_Direction(self._problem, self._width, start_index == 1))
            previous_count = self._best_count
            self._refine_start(self._directions[start_index % 2], ratio)
            is_stalled = self._best_count == previous_count < math.inf
            stalled_count = stalled_count + 1 if is_stalled else 0
            if stalled_count >= MAX_STALLED_STARTS * self._problem.effort or self._should_stop():
                return

    def _refine_start(self, direction: _Direction, loss_ratio: float) -> None:
        """Construct a circuit in ``direction``, and edit it until its count stops falling."""
        contraction, edges, blocks = direction.fitted, direction.edges, []
        # Close to exact, a fit of the whole chain seldom completes a block that is too short.
        initial_loss = self._max_loss * (loss_ratio if self._max_loss > 1e-6 else 0.5)
        max_work = self._budget * (FAILURE_BUDGET_FACTOR - 1)
        for block in construct_blocks(contraction, edges, initial_loss, max_work, self._rng):
            blocks.append(block)
            if self._should_stop() and self._best_count < math.inf:
                return
        refinement = Refinement(contraction, edges, blocks, self._max_loss, self._rng)
        min_count, min_loss, stalled_count = math.inf, math.inf, 0
        while stalled_count < MAX_STALLED_SWEEPS * math.sqrt(self._problem.effort):
            refinement.fit_whole_chain()
            self._record_circuit(direction, refinement)
            stalled_count += 1
            if min_count == math.inf and refinement.loss < 0.9 * min_loss:
                min_loss, stalled_count = refinement.loss, 0
            for _ in refinement.sweep_blocks():
                if refinement.loss <= refinement.max_loss and refinement.cnot_count < min_count:
                    min_count, stalled_count = refinement.cnot_count, 0
                    self._record_circuit(direction, refinement)
                if self._should_stop():
                    return

    def _record_circuit(self, direction: _Direction, refinement: Refinement) -> None:
        """Keep the current circuit if it is the shortest to meet the fidelity before truncation."""
        if refinement.cnot_count >= self._best_count:
            return
        loss = direction.exact.compute_loss(refinement.blocks)
        self.best_fidelity = max(self.best_fidelity, math.exp(-loss))
        correction = np.clip(loss - refinement.loss, -self._max_loss / 2, self._max_loss / 2)
        refinement.max_loss = self._max_loss - float(correction)
        if loss <= self._max_loss:
            self._best_count = refinement.cnot_count
            self.best = direction.build_circuit(refinement.blocks)

    @property
    def _work(self) -> float:
        return sum(direction.fitted.work + direction.exact.work for direction in self._directions)

    def _should_stop(self) -> bool:
        """Report the progress. An interrupt takes effect once a circuit meets the fidelity."""
        fraction = self._work / self._budget
        if self._best_count == math.inf:
            self._problem.report_progress(min(fraction / FAILURE_BUDGET_FACTOR, 1), None)
            return fraction >= FAILURE_BUDGET_FACTOR
        is_interrupted = self._problem.report_progress(min(fraction, 1), int(self._best_count))
        return is_interrupted or fraction >= 1 or self._best_count <= self._lower_bound


class _Direction:
    """The chain as it is disentangled from one of its ends.

    Attributes:
        exact: The contraction with the target.
        fitted: The faster contraction with a truncation of the target.
        edges: For each block, the pairs of positions that a reflection may join.
    """

    def __init__(self, problem: Problem[MatrixProduct], width: int, is_reversed: bool) -> None:
        state = problem.state.reverse_qubits() if is_reversed else problem.state
        self._qubits = list(range(state.qubit_count))[:: -1 if is_reversed else 1]
        cutoff = TRUNCATION_FRACTION * problem.max_infidelity / state.qubit_count
        self.exact = Contraction(state, width)
        self.fitted = Contraction(state.truncate_bonds(cutoff, MAX_FITTED_BOND_DIMENSION), width)
        self.edges = [
            _list_window_edges(self._qubits[start : start + width], problem.graph)
            for start in range(state.qubit_count)
        ]

    def build_circuit(self, blocks: list[Staircase]) -> Circuit:
        """Return the circuit of ``blocks`` on the qubits of the target."""
        circuit = join_blocks(blocks).to_circuit()
        return Circuit(circuit.qubits, remap_qubits(circuit.gates, self._qubits))


def _compute_budget(qubit_count: int) -> float:
    """Return the work that a chain may take at effort 1."""
    length_factor = min(max(qubit_count / SHORT_CHAIN_QUBITS, 1), MAX_LENGTH_FACTOR)
    return WORK_PER_QUBIT * length_factor * min(qubit_count, MAX_BUDGET_QUBITS)


def _list_window_edges(qubits: list[int], graph: Any) -> list[Edge]:
    """Return the pairs of indices into ``qubits`` that ``graph`` joins, in ascending order."""
    pairs = itertools.combinations(range(len(qubits)), 2)
    return [(a, b) for a, b in pairs if graph is None or graph.has_edge(qubits[a], qubits[b])]
