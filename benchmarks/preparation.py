"""Count the CNOTs of `prepare`, and time it, beside Qiskit's synthesis.

Usage: python benchmarks/preparation.py. It saves after each case and resumes. Rows from another
version of qcsynth or Python are measured again; delete the results to repeat them all. Times are
processor seconds on one thread, after imports and compilation. CNOT counts do not depend on the
machine's load. `preparation_bqskit.py` measures BQSKit on the same states.
"""

import platform
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from preparation_targets import WARM_UP_STATES, BenchmarkState, build_maps, list_benchmark_states
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import StatePreparation
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Clifford, StabilizerState, Statevector
from qiskit.synthesis import synth_circuit_from_stabilizers, synth_stabilizer_layers
from qiskit.transpiler import CouplingMap
from saving import load_results, save_results

import qcsynth
from qcsynth.circuit import Circuit, Edge, get_gate_qubits, remap_qubits
from qcsynth.coupling import resolve_coupling
from qcsynth.preparation import Preparation, find_preparation
from qcsynth.preparation.depth import compute_cost, list_cnot_pairs
from qcsynth.program import Array
from qcsynth.structure.vectors import find_stabilizer_tableau

HEAVY_HEX = "heavy-hex:3"
# The only options that `prepare` is given on each map.
MAP_OPTIONS: dict[str, dict[str, Any]] = {
    "all pairs": {},
    "line": {"coupling": "line"},
    HEAVY_HEX: {"coupling": HEAVY_HEX, "layout": "auto"},
}
APPROXIMATED_STATES = ("Dicke(6,3)", "Heisenberg 6", "random 6")
APPROXIMATE_FIDELITIES = (0.9, 0.99, 0.999)


def list_edges(map_name: str, qubit_count: int) -> list[Edge]:
    """Return the undirected edges of a map in MAP_OPTIONS."""
    if map_name == HEAVY_HEX:
        return list(resolve_coupling(HEAVY_HEX, None, qubit_count)[1])
    return build_maps(qubit_count)[map_name]


def count_routed_cnots(circuit: Any, edges: list[Edge], layout: list[int] | None = None) -> int:
    """Count CNOTs at level 3. Without `layout`, Qiskit chooses and may permute the qubits."""
    coupling = CouplingMap([*edges, *((b, a) for a, b in edges)])
    options = {"optimization_level": 3, "seed_transpiler": 0, "initial_layout": layout}
    routed = transpile(circuit, basis_gates=["cx", "u"], coupling_map=coupling, **options)
    return int(routed.count_ops().get("cx", 0))


def measure_qiskit(vector: Array, edges: list[Edge], layout: list[int]) -> dict[str, int | None]:
    """Count the CNOTs of Qiskit's methods. A count is None if its synthesis raises an error."""
    general = QuantumCircuit(len(layout))
    general.append(StatePreparation(vector), general.qubits[::-1])
    counts: dict[str, int | None] = {}
    try:
        counts["qiskit"] = count_routed_cnots(general, edges)
    except QiskitError, ValueError:
        counts["qiskit"] = None
    if (tableau := find_stabilizer_tableau(vector)) is not None:
        labels = [str(s)[0] + str(s)[:0:-1].replace("_", "I") for s in tableau.to_stabilizers()]
        direct = synth_circuit_from_stabilizers(labels)
        layered = synth_stabilizer_layers(StabilizerState(direct))
        circuits = (direct, Clifford(direct).to_circuit(), layered)
        # Routing the inverse leaves the state on `layout` at no cost.
        counts["clifford"] = min(count_routed_cnots(c.inverse(), edges, layout) for c in circuits)
        counts["clifford_relabelled"] = min(count_routed_cnots(c, edges) for c in circuits)
    return counts


def compute_infidelity(result: Preparation, vector: Array) -> float:
    """Simulate the used qubits with Qiskit. Those outside the layout must end in state 0."""
    used_qubits = {qubit for gate in result.circuit.gates for qubit in get_gate_qubits(gate)}
    qubits = result.layout + sorted(used_qubits - set(result.layout))
    gates = remap_qubits(result.circuit.gates, {qubit: i for i, qubit in enumerate(qubits)})
    actual = Statevector(Circuit(len(qubits), gates).to_qiskit()).reverse_qargs().data
    return float(1 - abs(np.vdot(vector, actual.reshape(len(vector), -1)[:, 0])) ** 2)


def measure_case(state: BenchmarkState, map_name: str, fidelity: float | None) -> dict[str, Any]:
    """Run and check `prepare` on one case, and count Qiskit's CNOTs if the case is exact."""
    first_reached: dict[int, float] = {}
    start_time = time.process_time()

    def record_progress(_: float, cnot_count: int | None) -> None:
        if cnot_count is not None and cnot_count not in first_reached:
            first_reached[cnot_count] = round(time.process_time() - start_time, 4)

    options = MAP_OPTIONS[map_name]
    result = find_preparation(state.vector, fidelity=fidelity, progress=record_progress, **options)
    seconds = time.process_time() - start_time
    record_progress(1, result.circuit.cnots)
    edges = list_edges(map_name, state.qubit_count)
    assert all((min(pair), max(pair)) in edges for pair in list_cnot_pairs(result.circuit))
    cnot_count, depth = compute_cost(result.circuit)
    return {
        "cnots": cnot_count,
        "two_qubit_depth": depth,
        "seconds": round(seconds, 3),
        "infidelity": compute_infidelity(result, state.vector),
        "first_reached": first_reached,
        **(measure_qiskit(state.vector, edges, result.layout) if fidelity is None else {}),
    }


def generate_cases() -> Iterator[tuple[BenchmarkState, str, float | None]]:
    """Yield the state, the map's name and the requested fidelity of every case."""
    for state in list_benchmark_states():
        yield from ((state, map_name, None) for map_name in MAP_OPTIONS)
        if state.name in APPROXIMATED_STATES:
            yield from ((state, "line", fidelity) for fidelity in APPROXIMATE_FIDELITIES)


def compile_kernels() -> None:
    """Run each kind of state on each map, so that no time includes compilation."""
    for state in list_benchmark_states():
        if state.name in WARM_UP_STATES:
            for options in MAP_OPTIONS.values():
                find_preparation(state.vector, progress=False, **options)


def main() -> None:
    version = f"qcsynth {qcsynth.__version__}, Python {platform.python_version()}"
    rows = [row for row in load_results("preparation") if row.get("version") == version]
    compile_kernels()
    for state, map_name, fidelity in generate_cases():
        case = {
            "family": state.family,
            "target": state.name,
            "qubits": state.qubit_count,
            "map": map_name,
            "asked": fidelity,
            "version": version,
        }
        if not any(case.items() <= row.items() for row in rows):
            rows.append(case | measure_case(state, map_name, fidelity))
            print(rows[-1], flush=True)
            save_results("preparation", rows, ("qiskit",))


if __name__ == "__main__":
    main()
