"""Run other tools on a target of `wide_states.py`, and check any circuit with Qiskit Aer.

Each tool is a generator of circuits in which Qiskit's qubit i is the target's qubit i.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
import quimb.tensor as qtn
from mps_to_circuit import mps_to_circuit
from qclib.state_preparation import BaaLowRankInitialize, LowRankInitialize, MergeInitialize
from qiskit import QuantumCircuit, transpile
from qiskit.exceptions import QiskitError
from qiskit.transpiler import CouplingMap
from qiskit_addon_aqc_tensor import generate_ansatz_from_circuit
from qiskit_addon_aqc_tensor.objective import MaximizeStateFidelity
from qiskit_addon_aqc_tensor.simulation.quimb import QuimbSimulator
from qiskit_aer import AerSimulator
from scipy.optimize import minimize
from wide_states_targets import convert_to_mps, list_tensors

FIDELITY = 0.99
LAYER_COUNTS = range(1, 17)
MAX_BOND_DIMENSION = 16  # An exact circuit for a larger bond has hundreds of CNOTs for each qubit.
# Above this size, qclib's low-rank circuit for a ground state or a sparse state has about ten
# thousand CNOTs or more, and decomposing it takes minutes that no time limit can interrupt.
MAX_DENSIFIED_QUBITS = 14


def compute_fidelity(circuit: Any, state: Any) -> float:
    """Return the squared overlap of Aer's simulation of `circuit` with the quimb MPS `state`."""
    circuit = transpile(circuit, basis_gates=["cx", "u"], optimization_level=0)
    circuit.save_matrix_product_state()
    simulator = AerSimulator(method="matrix_product_state", max_parallel_threads=1)
    gammas, lambdas = simulator.run(circuit, shots=1).result().data()["matrix_product_state"]
    overlap = np.ones((1, 1))
    for gamma, weights, tensor in zip(gammas, [*lambdas, 1], list_tensors(state), strict=True):
        prepared = np.array(gamma) * weights
        overlap = np.einsum("ab,pac,bpd->cd", overlap, prepared, tensor.conj(), optimize=True)
    return float(abs(overlap.item()) ** 2)


def count_line_cnots(circuit: Any) -> int:
    """Count CNOTs on a line at level 3. Qiskit may permute the qubits, which qcsynth may not."""
    line = CouplingMap.from_line(circuit.num_qubits)
    options = {"basis_gates": ["cx", "u"], "optimization_level": 3, "seed_transpiler": 0}
    return int(transpile(circuit, coupling_map=line, **options).count_ops().get("cx", 0))


def generate_mps_to_circuit(target: Any, state: Any) -> Iterator[tuple[str, Any]]:
    """Yield the exact method on the smallest sufficient truncation, then the layered method."""
    exact_count = math.inf
    for bond_dimension in (2, 4, 8, MAX_BOND_DIMENSION):
        truncated = state.copy()
        truncated.compress(max_bond=bond_dimension)
        truncated.normalize()
        if abs(truncated.H @ state) ** 2 >= FIDELITY:
            circuit = mps_to_circuit(_list_arrays(truncated))
            yield f"exact, bond {bond_dimension}", circuit
            exact_count = count_line_cnots(circuit)
            break
    for layer_count in LAYER_COUNTS:
        circuit = _build_layers(state, layer_count)
        is_last = layer_count == LAYER_COUNTS[-1] or count_line_cnots(circuit) >= exact_count
        if is_last or compute_fidelity(circuit, state) >= FIDELITY:
            yield f"approximate, {layer_count} layers", circuit
            return


def generate_qclib(target: Any, state: Any) -> Iterator[tuple[str, Any]]:
    """Yield qclib's sparse, low-rank and bounded-approximation circuits, where each applies."""
    if isinstance(target, dict):
        yield from _try_decomposing("merge", MergeInitialize(target))
    if state.L > MAX_DENSIFIED_QUBITS and not isinstance(target, np.ndarray):
        return
    tensor = np.asarray(state.to_dense()).reshape([2] * state.L)
    tensor /= np.linalg.norm(tensor)
    methods: dict[str, Callable[[Any], Any]] = {}
    settings = [("canonical", 0), ("greedy", 1), ("greedy", 0)]
    for (strategy, size), use_low_rank in itertools.product(settings, (True, False)):
        options = {
            "max_fidelity_loss": 1 - FIDELITY,
            "strategy": strategy,
            "max_combination_size": size,
            "use_low_rank": use_low_rank,
        }
        label = f"BAA {strategy}, combination size {size}, low rank {use_low_rank}"
        methods[label] = partial(BaaLowRankInitialize, opt_params=options)
    # qclib reads a vector with qubit 0 as the lowest bit. Its counts depend on the qubit order.
    for label, build_gate in (methods | {"low rank": LowRankInitialize}).items():
        yield from _try_decomposing(label, build_gate(tensor.T.ravel()))
        for setting, circuit in _try_decomposing(f"{label}, reversed", build_gate(tensor.ravel())):
            yield setting, circuit.reverse_bits()


def generate_aqc_tensor(target: Any, state: Any) -> Iterator[tuple[str, Any]]:
    """Yield ever deeper ansatzes, each optimised from the layers that mps-to-circuit gives."""
    jax.config.update("jax_enable_x64", True)
    settings = QuimbSimulator(qtn.Circuit, autodiff_backend="jax")

    def stop_at_fidelity(intermediate_result: Any) -> None:
        if intermediate_result.fun < 1 - FIDELITY - 1e-6:
            raise StopIteration

    for layer_count in LAYER_COUNTS:
        initial = _build_layers(state, layer_count)
        if compute_fidelity(initial, state) >= FIDELITY:
            yield f"{layer_count} layers, initial", initial
            return
        initial = transpile(initial, basis_gates=["cx", "rz", "ry"], optimization_level=0)
        ansatz, angles = generate_ansatz_from_circuit(initial, qubits_initially_zero=True)
        objective = MaximizeStateFidelity(qtn.CircuitMPS(psi0=state.copy()), ansatz, settings)
        result = minimize(
            objective.loss_function,
            angles,
            method="L-BFGS-B",
            jac=True,
            callback=stop_at_fidelity,
            options={"ftol": 1e-7, "maxiter": 1000},
        )
        yield f"{layer_count} layers", ansatz.assign_parameters(result.x)
        if result.fun < 1 - FIDELITY:
            return


def _try_decomposing(setting: str, gate: Any) -> Iterator[tuple[str, Any]]:
    """Yield the circuit of a qclib gate, unless its synthesis fails, as it does on some states."""
    try:
        circuit = transpile(gate.definition, basis_gates=["cx", "u"], optimization_level=0)
    except (ValueError, QiskitError) as error:
        print(f"qclib failed with {setting}: {error}", flush=True)
        return
    yield setting, circuit


def _build_layers(state: Any, layer_count: int) -> QuantumCircuit:
    options = {"num_layers": layer_count, "compress": True, "chi_max": 64, "cutoff": 1e-8}
    return mps_to_circuit(_list_arrays(state), method="approximate", **options)


def _list_arrays(state: Any) -> list[Any]:
    state = convert_to_mps(state)
    state.permute_arrays("lrp")
    return [array.astype(complex) for array in state.arrays]
