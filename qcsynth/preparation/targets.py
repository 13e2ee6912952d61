"""Convert the ``target`` argument of ``prepare`` to factors that a method can take."""

from dataclasses import dataclass, field, replace

import numpy as np
import stim

from qcsynth.circuit import Circuit, split_components
from qcsynth.entanglement.measures import state_vector
from qcsynth.errors import TooLargeError
from qcsynth.formats.matrix_product import MatrixProduct
from qcsynth.formats.sources import BitOrder, convert_source
from qcsynth.formats.sparse_states import SparseState
from qcsynth.preparation.dense.synthesis import MAX_DENSE_QUBITS
from qcsynth.preparation.factoring import (
    approximate_vector,
    classify_factor,
    compute_product_fidelity,
    split_vector,
)
from qcsynth.preparation.mps.simulation import simulate_matrix_product
from qcsynth.preparation.problem import Factor, Solution, State
from qcsynth.preparation.stabilizer.generators import (
    MAX_STABILIZER_QUBITS,
    StabilizerState,
    convert_clifford_circuit,
    convert_to_stabilizer_state,
    is_stabilizer_target,
)
from qcsynth.program import Array, Program, to_circuit
from qcsynth.structure.analysis import analyze
from qcsynth.structure.matrix_products import convert_to_matrix_product, split_matrix_product
from qcsynth.structure.vectors import find_stabilizer_tableau

MAX_SIMULATED_QUBITS = 16  # A larger connected component is factorised without a state vector.
MAX_FACTORING_FRACTION = 0.98  # The part of the allowed infidelity that factoring may use.


@dataclass(frozen=True)
class Target:
    """A state to prepare, as a product of factors.

    Attributes:
        qubit_count: The size of the state.
        factors: The factors. A qubit that is in none of them is in state 0.
        circuit: The circuit that the state was given as, or None.
        replaced_factors: The qubits and vectors of the exact factors that ``factors`` approximate.
        fidelity: The fidelity of the product of ``factors`` to the state.
        amplitudes: The whole state, if it was not given as a circuit or as generators.
    """

    qubit_count: int
    factors: list[Factor]
    circuit: Circuit | None = None
    replaced_factors: list[tuple[list[int], Array]] = field(default_factory=list)
    fidelity: float = 1.0
    amplitudes: Array | MatrixProduct | None = None

    @property
    def stabilizer_state(self) -> StabilizerState | None:
        """The whole state, if it is held as one set of generators."""
        if len(self.factors) != 1 or len(self.factors[0].qubits) != self.qubit_count:
            return None
        state = self.factors[0].state
        return state if isinstance(state, StabilizerState) else None


def resolve_target(target: object, bit_order: BitOrder, max_infidelity: float) -> Target:
    """Factorise any form of target.

    Args:
        target: A circuit, a state or stabilizer generators.
        bit_order: Whether qubit 0 is the most or the least significant bit of plain amplitudes.
        max_infidelity: The infidelity that the prepared state may have.

    Returns:
        The factors, which may use a part of ``max_infidelity``.

    Raises:
        InputError: ``target`` is not a pure state of qubits.
        TooLargeError: ``target`` is too large to factorise.
    """
    if is_stabilizer_target(target):
        return _wrap_stabilizer_state(convert_to_stabilizer_state(target))
    source = convert_source(target, bit_order=bit_order)
    if isinstance(source, Program):
        exact = _factorize_circuit(to_circuit(source))
    elif isinstance(source, MatrixProduct | SparseState):
        exact = _factorize_wide_state(source)
    else:
        exact = _factorize_vector(source)
    return _approximate_factors(exact, MAX_FACTORING_FRACTION * max_infidelity)


def compute_target_fidelity(target: Target, solutions: list[Solution]) -> float:
    """Return the fidelity to ``target`` of ``solutions``, which has one entry for each factor."""
    fidelity = 1.0
    remaining = {
        factor.qubits[0]: (factor, solution) for factor, solution in zip(target.factors, solutions)
    }
    for qubits, vector in target.replaced_factors:
        parts = [remaining.pop(qubit) for qubit in qubits if qubit in remaining]
        prepared = [
            (
                [qubits.index(qubit) for qubit in factor.qubits],
                state_vector(solution.circuit),
            )
            for factor, solution in parts
        ]
        fidelity *= compute_product_fidelity(vector, prepared)
    for _, solution in remaining.values():
        fidelity *= solution.fidelity
    return fidelity


def build_target_vector(target: Target, positions: list[int], register_size: int) -> Array:
    """Return the exact vector of a small ``target``, with qubit i at ``positions[i]``.

    The other qubits of the register, which has ``register_size`` qubits, are in state 0.
    """
    replaced_qubits = {qubit for qubits, _ in target.replaced_factors for qubit in qubits}
    parts = list(target.replaced_factors)
    for qubits, state, _ in target.factors:
        if qubits[0] not in replaced_qubits:
            parts.append((qubits, _convert_to_vector(state)))
    order = [positions[qubit] for qubits, _ in parts for qubit in qubits]
    vector = np.ones(1, complex)
    for _, part in parts:
        vector = np.kron(vector, part)
    vector = np.kron(vector, np.eye(2 ** (register_size - len(order)))[0])
    order += sorted(set(range(register_size)) - set(order))
    return vector.reshape([2] * register_size).transpose(np.argsort(order)).ravel()


def _convert_to_vector(state: State) -> Array:
    if not isinstance(state, StabilizerState):
        return state.to_vector() if isinstance(state, MatrixProduct) else state
    single_precision = stim.Tableau.from_stabilizers(state.to_stim()).to_state_vector(endian="big")
    vector = np.round(single_precision / single_precision[np.argmax(abs(single_precision))])
    return np.asarray(vector.astype(complex) / np.sqrt(np.count_nonzero(vector)))


def _wrap_stabilizer_state(state: StabilizerState, circuit: Circuit | None = None) -> Target:
    return Target(state.qubit_count, [Factor(list(range(state.qubit_count)), state)], circuit)


def _factorize_vector(vector: Array) -> Target:
    if (tableau := find_stabilizer_tableau(vector)) is not None:
        return _wrap_stabilizer_state(convert_to_stabilizer_state(tableau))
    factors = [classify_factor(*factor) for factor in split_vector(vector)]
    return Target(vector.size.bit_length() - 1, factors, amplitudes=vector)


def _factorize_wide_state(state: MatrixProduct | SparseState) -> Target:
    state, factors = convert_to_matrix_product(state), []
    for qubits, part in split_matrix_product(state):
        if isinstance(part, stim.Tableau):
            factors.append(Factor(qubits, convert_to_stabilizer_state(part)))
        elif isinstance(part, MatrixProduct):
            factors.append(Factor(qubits, part))
        else:
            factors += [
                classify_factor([qubits[index] for index in indices], vector)
                for indices, vector in split_vector(part)
            ]
    return Target(state.qubit_count, factors, amplitudes=state)


def _factorize_circuit(circuit: Circuit) -> Target:
    """Factorise each connected component of ``circuit`` separately."""
    if (state := _find_clifford_state(circuit)) is not None:
        return _wrap_stabilizer_state(state, circuit)
    factors = []
    for qubits, component in split_components(circuit):
        local_factors = _factorize_component(component)
        known_circuit = component if len(local_factors) == 1 else None
        factors += [
            Factor([qubits[index] for index in factor.qubits], factor.state, known_circuit)
            for factor in local_factors
        ]
    return Target(circuit.qubits, factors, circuit)


def _find_clifford_state(circuit: Circuit) -> StabilizerState | None:
    return convert_clifford_circuit(circuit) if circuit.qubits <= MAX_STABILIZER_QUBITS else None


def _factorize_component(circuit: Circuit) -> list[Factor]:
    """Return the factors of a circuit whose CNOTs connect all its qubits."""
    if circuit.qubits <= MAX_SIMULATED_QUBITS:
        return [classify_factor(*factor) for factor in split_vector(state_vector(circuit))]
    if (state := _find_clifford_state(circuit)) is not None:
        return [Factor(list(range(circuit.qubits)), state)]
    try:
        analysis = analyze(circuit)
    except TooLargeError:
        return _factorize_wide_state(simulate_matrix_product(circuit)).factors
    partition = [factor.qubits for factor in analysis.factors]
    if (generators := analysis.generators) is not None:
        # The generators are in the order of the factors, with one for each qubit.
        strings = (stim.PauliString(generator) for generator in generators)
        return [
            _restrict_generators([next(strings) for _ in qubits], qubits) for qubits in partition
        ]
    if max(map(len, partition)) > MAX_DENSE_QUBITS:
        return _factorize_wide_state(simulate_matrix_product(circuit)).factors
    network = circuit.to_quimb()
    return [
        classify_factor(qubits, np.linalg.eigh(network.partial_trace(qubits))[1][:, -1] + 0j)
        for qubits in partition
    ]


def _restrict_generators(generators: list[stim.PauliString], qubits: list[int]) -> Factor:
    """Return the factor on ``qubits``, outside which ``generators`` act as the identity."""
    restricted = [
        string.sign * stim.PauliString([string[q] if q < len(string) else 0 for q in qubits])
        for string in generators
    ]
    return Factor(qubits, convert_to_stabilizer_state(restricted))


def _approximate_factors(target: Target, max_infidelity: float) -> Target:
    """Split the factors of ``target`` further, using at most ``max_infidelity`` in total."""
    factors = [factor for factor in target.factors if not is_approximable(factor)]
    candidates = sorted(filter(is_approximable, target.factors), key=lambda f: len(f.qubits))
    replaced_factors, total_fidelity = [], 1.0
    for index, factor in enumerate(candidates):
        if not isinstance(factor.state, np.ndarray):  # The wide method omits needless CNOTs itself.
            factors.append(factor)
            continue
        share = (max_infidelity - (1 - total_fidelity)) / (len(candidates) - index)
        parts, fidelity = approximate_vector(factor.state, max(share, 0.0))
        if not parts:
            factors.append(factor)
            continue
        replaced_factors.append((factor.qubits, factor.state))
        total_fidelity *= fidelity
        factors += [
            classify_factor([factor.qubits[qubit] for qubit in qubits], vector)
            for qubits, vector in parts
        ]
    return replace(
        target, factors=factors, replaced_factors=replaced_factors, fidelity=total_fidelity
    )


def is_approximable(factor: Factor) -> bool:
    """Return whether a lower fidelity can shorten the circuit that a method gives ``factor``."""
    return len(factor.qubits) > 1 and not isinstance(factor.state, StabilizerState)
