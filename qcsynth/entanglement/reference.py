"""The quimb simulator: ``backend="quimb"``, and the reference that every fast engine must match.

It shares no numerical code with the engines, and is written to be read beside the paper.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from qcsynth.circuit import Circuit, split_components
from qcsynth.errors import TooLargeError
from qcsynth.program import Array

MAX_QUBITS = 26
# A dense simulation holds the state and two copies of it, at 16 bytes an amplitude.
BYTES_PER_AMPLITUDE = 48
# A tensor network is faster than a state vector on a wide circuit with few gates for each qubit.
MIN_NETWORK_QUBITS = 17
MAX_NETWORK_GATES_PER_QUBIT = 4


def quimb_state(circuit: Circuit) -> Array:
    """Simulate a circuit with quimb.

    Args:
        circuit: A circuit of at most 26 qubits.

    Returns:
        The state vector, with qubit 0 as the most significant bit.

    Raises:
        TooLargeError: The circuit has more than 26 qubits.
    """
    if circuit.qubits > MAX_QUBITS:
        raise TooLargeError(f"quimb_state is limited to {MAX_QUBITS} qubits, not {circuit.qubits}")
    return simulate_dense(circuit)


def simulate_dense(circuit: Circuit) -> Array:
    """Return the state vector of ``circuit``. The caller checks that it fits in memory."""
    from quimb.tensor import CircuitDense

    simulator = CircuitDense(circuit.qubits)
    simulator.apply_gates(circuit.gates)
    return np.asarray(simulator.to_dense(optimize="greedy"), complex).ravel()


def compute_state_purity(state: Array, qubits: Sequence[int]) -> float:
    """Return Tr rho^2, where rho is the reduced state of the vector ``state`` on ``qubits``."""
    import quimb

    dimensions = [2] * (state.size.bit_length() - 1)
    reduced = np.asarray(quimb.partial_trace(quimb.ket(state), dimensions, list(qubits)))
    return float(np.vdot(reduced, reduced).real)


def compute_q_from_purities(state: Array) -> float:
    """Return the paper's Eq. 3, with the factor 2/N that makes its maximum 1."""
    n = state.size.bit_length() - 1
    return 2 / n * sum(1 - compute_state_purity(state, [i]) for i in range(n))


def compute_q_from_projections(state: Array) -> float:
    """Return the paper's Eq. 6: 4/N times the summed distances between each qubit's branches."""
    n = state.size.bit_length() - 1
    total = 0.0
    for j in range(n):
        u, v = np.moveaxis(state.reshape([2] * n), j, 0)
        total += (np.vdot(u, u) * np.vdot(v, v)).real - abs(np.vdot(u, v)) ** 2
    return 4 / n * float(total)


def compute_circuit_purities(circuit: Circuit, subsets: Array, memory_gb: float) -> Array:
    """Return the purity of the circuit's state on each row of ``subsets``.

    Qubits that no path of CNOTs connects are in a product state. So each connected component is
    simulated separately, and a subset's purity is the product over the components that it meets.

    Raises:
        TooLargeError: A component cannot be simulated within ``memory_gb``.
    """
    rows_by_qubit: dict[int, list[int]] = defaultdict(list)
    for row, subset in enumerate(subsets.tolist()):
        for qubit in subset:
            rows_by_qubit[qubit].append(row)

    purities = np.ones(len(subsets))
    for qubits, component in split_components(circuit):
        indices_by_row: dict[int, list[int]] = defaultdict(list)
        for index, qubit in enumerate(qubits):
            for row in rows_by_qubit[qubit]:
                indices_by_row[row].append(index)
        compute_purity = cache(_create_purity_function(component, memory_gb))
        for row, indices in indices_by_row.items():
            purities[row] *= compute_purity(tuple(indices))
    return purities


def _create_purity_function(circuit: Circuit, memory_gb: float) -> Callable[[Sequence[int]], float]:
    """Return a function from qubits to their purity, on a state vector or a tensor network."""
    fits_in_memory = BYTES_PER_AMPLITUDE * 2.0 ** min(circuit.qubits, 300) <= memory_gb * 1e9
    is_wide_and_shallow = (
        circuit.qubits >= MIN_NETWORK_QUBITS
        and len(circuit) <= MAX_NETWORK_GATES_PER_QUBIT * circuit.qubits
    )
    if fits_in_memory and not is_wide_and_shallow:
        return partial(compute_state_purity, simulate_dense(circuit))
    return partial(_compute_network_purity, circuit.to_quimb(), memory_gb)


def _compute_network_purity(network: Any, memory_gb: float, qubits: Sequence[int]) -> float:
    """Contract the light cone of ``qubits`` in a ``quimb.tensor.Circuit`` to get their purity."""
    cone = network.get_psi_reverse_lightcone(qubits)
    ket_indices = [cone.site_ind(qubit) for qubit in qubits]
    bra_indices = [f"bra{qubit}" for qubit in qubits]
    density = cone | cone.conj(mangle_inner=True).reindex(dict(zip(ket_indices, bra_indices)))
    output_indices = ket_indices + bra_indices
    tree = density.contraction_tree(optimize="greedy", output_inds=output_indices)
    if BYTES_PER_AMPLITUDE * tree.max_size() > memory_gb * 1e9:
        raise TooLargeError(
            f"backend='quimb' cannot simulate this group of {network.N} entangled qubits within "
            f"{memory_gb:g} GB; use backend='auto', or raise --memory-gb or memory_gb="
        )
    reduced = density.contract(all, optimize=tree, output_inds=output_indices).data
    return float(np.vdot(reduced, reduced).real)
