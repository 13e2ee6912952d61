"""Prepare a wide factor: order its qubits, search, route the circuit, and confirm it with quimb."""

import math
from typing import Any

import networkx as nx
import numpy as np

from qcsynth.circuit import Circuit, remap_qubits
from qcsynth.errors import ServiceError, TooLargeError
from qcsynth.formats.matrix_product import MatrixProduct
from qcsynth.preparation.dense.fitting import merge_rotations
from qcsynth.preparation.depth import compute_cost
from qcsynth.preparation.device import extract_local_graph, is_executable
from qcsynth.preparation.mps import ordering
from qcsynth.preparation.mps.bounds import SchmidtSpectra
from qcsynth.preparation.mps.search import Search
from qcsynth.preparation.mps.simulation import compute_circuit_fidelity
from qcsynth.preparation.problem import Problem, Solution
from qcsynth.program import Array

MAX_WIDE_QUBITS = 500
MAX_VECTOR_QUBITS = 22  # The Schmidt decomposition of a larger vector can take minutes.
MAX_SCHMIDT_RANK = 16  # A generic state of this rank needs over 100 CNOTs for each qubit.
SCREENED_QUBITS = 8
MIN_INFIDELITY = 1e-12  # The rounding error of a contraction along the chain.
CONFIRMATION_TOLERANCE = 1e-11  # The rounding error of a simulation.


def solve_wide_problem(problem: Problem[Array | MatrixProduct]) -> Solution:
    """Find a short circuit for a state that has little entanglement along a chain of its qubits.

    Args:
        problem: The state and the limits of the search.

    Returns:
        The best circuit, whose fidelity quimb has confirmed.

    Raises:
        TooLargeError: No circuit is known, and the state's Schmidt spectra rule out the fidelity
            or the search ends without reaching it.
        ServiceError: quimb did not confirm the circuit.
    """
    state, graph = problem.state, problem.graph
    max_infidelity = max(problem.max_infidelity, MIN_INFIDELITY)
    if not isinstance(state, MatrixProduct):
        if problem.known_circuit is None:
            _check_first_qubits(state, max_infidelity)
        state = MatrixProduct.from_vector(state)
    candidates = [] if (known := problem.known_circuit) is None else [_fit_to_graph(known, graph)]
    order, ordered_state, spectra = _choose_order(state, graph, max_infidelity)
    if spectra.find_max_rank(max_infidelity) <= MAX_SCHMIDT_RANK:
        chain_graph = extract_local_graph(graph, order)
        if chain_graph is not None:
            nx.add_path(chain_graph, range(len(order)))
        chain_problem = Problem(
            ordered_state,
            None,
            chain_graph,
            max_infidelity,
            problem.effort,
            problem.seed,
            problem.report_progress,
        )
        search = Search(chain_problem, spectra, candidates[0].cnots if candidates else math.inf)
        search.minimize_cnots()
        if search.best is not None:
            circuit = Circuit(len(order), remap_qubits(search.best.gates, order))
            candidates.append(_fit_to_graph(circuit, graph))
        elif not candidates:
            raise TooLargeError(
                f"the search reached fidelity {_round_down(search.best_fidelity)} on a factor of "
                f"{len(order)} qubits, which needs {_round_down(1 - max_infidelity)}; "
                f"request a lower fidelity, or raise effort from {problem.effort:g}"
            )
    elif not candidates:
        raise _build_rank_error(len(order), spectra, max_infidelity)
    for circuit in sorted(candidates, key=compute_cost):
        fidelity = compute_circuit_fidelity(circuit, state)
        if 1 - fidelity <= max_infidelity + CONFIRMATION_TOLERANCE:
            return Solution(circuit, fidelity)
    raise ServiceError(
        f"quimb confirmed no circuit at infidelity {max_infidelity:.3g}; request a lower fidelity"
    )


def check_wide_size(state: Array | MatrixProduct) -> None:
    """Raise TooLargeError if ``state`` has more qubits than the method takes in its form."""
    if isinstance(state, MatrixProduct):
        qubit_count, limit, remedy = state.qubit_count, MAX_WIDE_QUBITS, "a shorter chain"
    else:
        qubit_count, limit = state.size.bit_length() - 1, MAX_VECTOR_QUBITS
        remedy = "it as a quimb MatrixProductState or a dict of amplitudes"
    if qubit_count > limit:
        raise TooLargeError(
            f"target has a non-stabilizer factor of {qubit_count} entangled qubits, and the limit "
            f"in this form is {limit}; give {remedy}"
        )


def _check_first_qubits(vector: Array, max_infidelity: float) -> None:
    """Refuse a highly entangled vector from one cut, which is far faster than all the cuts."""
    matrix = vector.reshape(2**SCREENED_QUBITS, -1)
    spectra = SchmidtSpectra([np.linalg.eigvalsh(matrix @ matrix.conj().T)[::-1]])
    if spectra.find_max_rank(max_infidelity) > ordering.MAX_REORDERED_BOND_DIMENSION:
        raise _build_rank_error(vector.size.bit_length() - 1, spectra, max_infidelity)


def _build_rank_error(
    qubit_count: int, spectra: SchmidtSpectra, max_infidelity: float
) -> TooLargeError:
    return TooLargeError(
        f"target has a factor of {qubit_count} qubits that is too entangled: fidelity "
        f"{_round_down(1 - max_infidelity)} needs Schmidt rank "
        f"{spectra.find_max_rank(max_infidelity)} or more, and the maximum rank, "
        f"{MAX_SCHMIDT_RANK}, allows a fidelity of at most "
        f"{_round_down(spectra.bound_fidelity(MAX_SCHMIDT_RANK))}; request a lower fidelity"
    )


def _choose_order(
    state: MatrixProduct, graph: Any, max_infidelity: float
) -> tuple[list[int], MatrixProduct, SchmidtSpectra]:
    """Return the qubits' own order or one along ``graph``, whichever should need fewer CNOTs."""
    own_order = list(range(state.qubit_count))
    options = [(own_order, state, SchmidtSpectra(state.list_schmidt_probabilities()))]
    if graph is None or nx.is_path(graph, own_order):
        return options[0]
    order = ordering.order_along_graph(graph)
    if (reordered := ordering.reorder_qubits(state, order)) is not None:
        options.append((order, reordered, SchmidtSpectra(reordered.list_schmidt_probabilities())))

    def estimate_cnots(option: tuple[list[int], MatrixProduct, SchmidtSpectra]) -> float:
        order, _, spectra = option
        ranks = spectra.list_ranks(max_infidelity / len(order))
        # Each qubit that holds the bond must cross each missing step.
        routing_count = 2.5 * math.log2(max(ranks)) * ordering.count_missing_steps(graph, order)
        return sum(rank**2 / 2 for rank in ranks if rank > 1) + routing_count

    return min(options, key=estimate_cnots)


def _fit_to_graph(circuit: Circuit, graph: Any) -> Circuit:
    if not is_executable(circuit, graph):
        circuit = ordering.route_circuit(circuit, graph)
    return merge_rotations(circuit)


def _round_down(fidelity: float) -> str:
    """Return ``fidelity`` with enough decimals to show three digits of its distance from 1."""
    decimal_count = 2 - math.floor(math.log10(max(1 - fidelity, MIN_INFIDELITY)))
    return f"{math.floor(fidelity * 10**decimal_count) / 10**decimal_count:.{decimal_count}f}"
