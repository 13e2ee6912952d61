"""Count the CNOTs that `prepare` and three other tools need for wide states, on a line.

Usage: python benchmarks/wide_states.py [TOOL ...]. It saves after each case and resumes; delete
the results to repeat them. Qiskit Aer checks every fidelity. Times are CPU seconds on one thread.
Each other tool is stopped at its CPU-time limit, and its best circuit until then counts.
"""

import math
import signal
import sys
import time
from functools import partial
from typing import Any

import wide_states_peers as peers
from saving import load_results, save_results
from threadpoolctl import threadpool_limits
from wide_states_targets import (
    build_dicke_state,
    build_wave_packet,
    convert_to_mps,
    list_wide_states,
)

from qcsynth import prepare
from qcsynth.preparation.depth import compute_cost, list_cnot_pairs

RESULTS = "wide_states"
CPU_LIMIT_SECONDS = 60  # for each other tool on each target
PEERS = {
    "mps-to-circuit": peers.generate_mps_to_circuit,
    "qclib": peers.generate_qclib,
    "qiskit-addon-aqc-tensor": peers.generate_aqc_tensor,
}
PACKAGES = ("qiskit", "qiskit-aer", "jax", *PEERS)


class CpuLimitReached(BaseException):
    """A tool has used its CPU time. No library catches this class, as it might an Exception."""


def measure_peer(tool: str, target: Any, state: Any) -> dict[str, Any]:
    """Return every circuit that `tool` finishes within its limit, and the best CNOT count."""

    def raise_limit(*_: object) -> None:
        raise CpuLimitReached

    attempts: list[dict[str, Any]] = []
    outcome, start = "finished", time.process_time()
    signal.signal(signal.SIGPROF, raise_limit)
    signal.setitimer(signal.ITIMER_PROF, CPU_LIMIT_SECONDS)
    try:
        for setting, circuit in PEERS[tool](target, state):
            # The limit covers neither Qiskit's transpiler nor the check.
            remaining_seconds, _ = signal.setitimer(signal.ITIMER_PROF, 0)
            counts = [a["cnots"] for a in attempts if a["fidelity"] >= peers.FIDELITY]
            best_count = min(counts, default=math.inf)
            # A circuit with twice as many CNOTs before routing is not worth minutes of transpiling.
            is_candidate = circuit.count_ops().get("cx", 0) < 2 * best_count
            if is_candidate and (cnot_count := peers.count_line_cnots(circuit)) < best_count:
                fidelity = peers.compute_fidelity(circuit, state)
                attempts.append({"setting": setting, "cnots": cnot_count, "fidelity": fidelity})
            signal.setitimer(signal.ITIMER_PROF, max(remaining_seconds, 1e-3))
    except CpuLimitReached, SystemError:  # numba wraps the former in the latter.
        outcome = "CPU limit"
    except Exception as error:
        outcome = f"{type(error).__name__}: {error}"[:200]
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    counts = [attempt["cnots"] for attempt in attempts if attempt["fidelity"] >= peers.FIDELITY]
    return {
        "cnots": min(counts, default=None),
        "cpu_seconds": round(time.process_time() - start, 2),
        "cpu_limit_seconds": CPU_LIMIT_SECONDS,
        "outcome": outcome,
        "attempts": attempts,
    }


def measure_qcsynth(target: Any, state: Any) -> dict[str, Any]:
    """Return the CNOT count of `prepare` with its default settings, without any transpiler."""
    start = time.process_time()
    circuit = prepare(target, "line", peers.FIDELITY, progress=False)
    cpu_seconds = round(time.process_time() - start, 2)
    fidelity = peers.compute_fidelity(circuit.to_qiskit(), state)
    assert fidelity >= peers.FIDELITY
    assert all(abs(control - target) == 1 for control, target in list_cnot_pairs(circuit))
    cnot_count, depth = compute_cost(circuit)
    return {"cnots": cnot_count, "depth": depth, "fidelity": fidelity, "cpu_seconds": cpu_seconds}


def run_benchmark(tools: list[str]) -> None:
    """Measure each of `tools` on each target for which it has no saved result."""
    # quimb and qcsynth compile kernels on first use, which no measurement should include.
    for example in (build_dicke_state(2, 6), build_wave_packet(6)):
        list(peers.generate_mps_to_circuit(example, convert_to_mps(example)))
    if "qcsynth" in tools:
        for example in (build_dicke_state(1, 9), build_wave_packet(9)):
            prepare(example, "line", peers.FIDELITY, effort=0.01, progress=False)
    for family, name, qubit_count, build_target in list_wide_states():
        case = {"family": family, "name": name, "qubits": qubit_count}
        finished = {row["tool"] for row in load_results(RESULTS) if case.items() <= row.items()}
        if not (missing_tools := [tool for tool in tools if tool not in finished]):
            continue
        target = build_target(qubit_count)
        state = convert_to_mps(target)
        for tool in missing_tools:
            measure = measure_qcsynth if tool == "qcsynth" else partial(measure_peer, tool)
            row = case | {"tool": tool} | measure(target, state)
            print(row, flush=True)
            save_results(RESULTS, [*load_results(RESULTS), row], PACKAGES)


if __name__ == "__main__":
    with threadpool_limits(1):
        run_benchmark(sys.argv[1:] or ["qcsynth", *PEERS])
