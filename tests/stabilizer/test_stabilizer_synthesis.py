"""The stabilizer method's circuits, checked against their targets by an independent simulation."""

import itertools
import math
import tracemalloc

import networkx as nx
import numpy as np
import pytest
import stim
from qiskit.quantum_info import random_clifford
from qiskit.transpiler import CouplingMap

from qcsynth import Circuit, build_css_state, prepare
from qcsynth.errors import InputError, TooLargeError
from qcsynth.preparation.depth import compute_cost
from qcsynth.preparation.stabilizer.basis import collect_light_generators
from qcsynth.preparation.stabilizer.device import Region
from qcsynth.preparation.stabilizer.elimination import eliminate_qubit
from qcsynth.preparation.stabilizer.generators import (
    convert_clifford_circuit,
    convert_to_stabilizer_state,
)
from qcsynth.preparation.stabilizer.paulis import (
    Move,
    X,
    Z,
    convert_to_matrix,
    place_rows,
    split_free_qubits,
)
from qcsynth.preparation.stabilizer.rotations import merge_single_qubit_gates
from qcsynth.preparation.stabilizer.scheduling import schedule_solution
from qcsynth.preparation.stabilizer.synthesis import synthesize_stabilizer_state

CLIFFORD_ANGLES = (math.pi / 2, -math.pi / 2, math.pi)
HAMMING_CHECKS = [[column >> row & 1 for column in range(1, 16)] for row in range(4)]
HEAVY_HEX = nx.Graph(list(CouplingMap.from_heavy_hex(7)))


def build_grid(row_count, column_count):
    return nx.convert_node_labels_to_integers(nx.grid_2d_graph(row_count, column_count))


def build_random_state(qubit_count, seed=0):
    return convert_to_stabilizer_state(random_clifford(qubit_count, seed).to_labels(mode="S"))


def build_graph_state(graph):
    generators = ["*".join([f"X{v}", *(f"Z{u}" for u in graph[v])]) for v in graph]
    return convert_to_stabilizer_state(generators)


def build_ghz_state(qubit_count):
    pairs = [f"Z{qubit}*Z{qubit + 1}" for qubit in range(qubit_count - 1)]
    return convert_to_stabilizer_state(["X" * qubit_count, *pairs])


def build_clifford_circuit(qubit_count, gate_count, seed):
    gates = Circuit.random(qubit_count, gate_count, seed, angles=CLIFFORD_ANGLES).gates
    gates = [("RZ", *g[1:]) if g[0] == "RY" and i % 2 else g for i, g in enumerate(gates)]
    return Circuit(qubit_count, gates)


def synthesize_and_check(state, graph=None, layout=None, effort=0.01, **options):
    """Synthesise a circuit, assert everything that it promises, and return it."""
    circuit, positions = synthesize_stabilizer_state(state, graph, layout, effort=effort, **options)
    assert len(set(positions)) == state.qubit_count
    assert layout is None or positions == list(layout)
    simulator = stim.TableauSimulator()
    simulator.do(circuit.to_stim())
    for generator in state.to_stim():
        placed = stim.PauliString(circuit.qubits) * generator.sign
        for qubit, position in enumerate(positions):
            placed[position] = generator[qubit]
        assert simulator.peek_observable_expectation(placed) == 1
    assert all(simulator.peek_z(q) == 1 for q in range(circuit.qubits) if q not in positions)
    for gate in circuit.gates:
        if gate[0] == "CNOT":
            assert graph is None or graph.has_edge(*gate[1:])
        elif gate[0] != "H":
            assert gate[1] in CLIFFORD_ANGLES
    assert len(merge_single_qubit_gates(circuit)) == len(circuit)
    return circuit


@pytest.mark.parametrize("qubit_count", [1, 2, 3, 5, 9, 14])
def test_random_state_is_prepared_on_all_pairs(qubit_count):
    synthesize_and_check(build_random_state(qubit_count))


@pytest.mark.parametrize("seed", range(12))
def test_sparse_state_is_prepared_on_a_random_device(seed):
    """The states have several factors, and the devices have ancillas and gaps in their labels."""
    graph = nx.relabel_nodes(
        nx.connected_watts_strogatz_graph(14, 2 + seed % 3, 0.3, seed=seed), lambda q: 2 * q
    )
    layout = np.random.default_rng(seed).permutation(list(graph))[:9].tolist() if seed % 2 else None
    state = convert_clifford_circuit(build_clifford_circuit(9, 8 * seed, seed))
    synthesize_and_check(state, graph, layout)


@pytest.mark.parametrize("graph", [None, nx.path_graph(20), build_grid(9, 9)])
def test_css_state_is_prepared_with_every_cost_function(graph):
    state = build_css_state(HAMMING_CHECKS, HAMMING_CHECKS, "plus")
    synthesize_and_check(state, graph, effort=0.1)


def test_scattered_layout_on_a_large_device_uses_ancillas():
    synthesize_and_check(build_random_state(4), build_grid(20, 20), [0, 19, 210, 399])


def test_layout_that_spans_too_many_device_qubits_is_refused():
    with pytest.raises(TooLargeError, match="takes 2,000 device qubits"):
        synthesize_stabilizer_state(build_ghz_state(2), nx.path_graph(2000), [0, 1999])


def test_search_reaches_the_published_count_of_the_hamming_code():
    circuit = synthesize_and_check(build_css_state(HAMMING_CHECKS, HAMMING_CHECKS), effort=0.1)
    assert circuit.cnots == 22
    assert {gate[0] for gate in circuit.gates} == {"H", "CNOT"}


def test_large_dense_state_is_prepared_with_a_quadratic_count():
    circuit = synthesize_and_check(build_random_state(130), effort=0.02)
    assert circuit.cnots < 130**2 / 6


def test_state_of_300_qubits_is_prepared():
    assert synthesize_and_check(build_graph_state(nx.cycle_graph(300))).cnots <= 300


@pytest.mark.parametrize("qubit_count", [2, 3, 4, 7, 8, 33, 100])
def test_ghz_state_has_the_optimal_count_and_depth(qubit_count):
    state, line = build_ghz_state(qubit_count), nx.path_graph(qubit_count)
    expected = (qubit_count - 1, math.ceil(math.log2(qubit_count)))
    assert compute_cost(synthesize_and_check(state)) == expected
    assert compute_cost(synthesize_and_check(state, nx.complete_graph(qubit_count))) == expected
    for layout in (None, range(qubit_count)):
        circuit = synthesize_and_check(state, line, layout)
        assert compute_cost(circuit) == (qubit_count - 1, math.ceil(qubit_count / 2))
    assert synthesize_and_check(state, HEAVY_HEX).cnots == qubit_count - 1


@pytest.mark.parametrize("graph", [nx.star_graph(15), nx.complete_graph(16)])
def test_ghz_state_is_recognised_in_other_bases(graph):
    assert compute_cost(synthesize_and_check(build_graph_state(graph))) == (15, 4)


def test_graph_state_that_fits_the_device_needs_at_most_its_edges():
    ring = nx.relabel_nodes(nx.cycle_graph(12), lambda qubit: 5 * qubit % 12)
    assert synthesize_and_check(build_graph_state(ring), HEAVY_HEX).cnots <= 12


def test_large_shuffled_lattice_state_gets_a_layout_of_its_own_shape():
    """A random layout would need several times as many CNOTs."""
    lattice = nx.convert_node_labels_to_integers(nx.triangular_lattice_graph(8, 16))
    shuffled = nx.relabel_nodes(lattice, dict(enumerate(np.random.default_rng(0).permutation(81))))
    circuit = synthesize_and_check(build_graph_state(shuffled), build_grid(9, 9), effort=0.05)
    assert circuit.cnots < 2 * lattice.number_of_edges()


def test_target_circuit_never_gains_cnots():
    circuit = build_clifford_circuit(40, 240, seed=0)
    assert synthesize_and_check(convert_clifford_circuit(circuit)).cnots <= circuit.cnots


def test_seed_determines_the_circuit():
    state, graph = build_random_state(10), build_grid(3, 4)
    first, second, third = (synthesize_and_check(state, graph, seed=seed) for seed in (1, 1, 2))
    assert first == second != third


def test_progress_callback_can_stop_the_search():
    reports = []

    def report_progress(fraction, cnot_count):
        reports.append((fraction, cnot_count))
        return len(reports) == 3

    circuit = synthesize_and_check(
        build_random_state(20), effort=10, report_progress=report_progress
    )
    fractions = [fraction for fraction, _ in reports]
    assert len(reports) == 3 and fractions == sorted(fractions) and fractions[-1] < 0.1
    assert circuit.cnots <= reports[-1][1]


def test_device_without_a_large_enough_component_is_refused():
    with pytest.raises(InputError, match="no connected part of the coupling map holds 3 qubits"):
        synthesize_stabilizer_state(build_ghz_state(3), nx.Graph([(0, 1), (2, 3)]))


@pytest.mark.parametrize("seed", range(8))
def test_elimination_frees_a_qubit_in_every_step(seed):
    rng, graph = np.random.default_rng(seed), nx.random_labeled_tree(25, seed=seed)
    region = Region.from_graph(graph, graph)
    paulis = convert_to_matrix(build_random_state(10, seed).to_stim())
    paulis = place_rows(paulis, rng.permutation(25)[:10].tolist(), 25)
    while entangled_count := (split_free_qubits(paulis)[1] == 0).sum():
        moves, paulis = eliminate_qubit(paulis, region, rng)
        assert all(graph.has_edge(*move[:2]) for move in moves)
        assert (split_free_qubits(paulis)[1] == 0).sum() < entangled_count


def test_light_generators_are_recovered_from_dense_ones():
    strings = build_graph_state(build_grid(6, 6)).to_stim()
    products = list(itertools.accumulate(strings, lambda left, right: left * right))
    pool = collect_light_generators(convert_to_matrix(products), np.random.default_rng(0))
    missing = {row.tobytes() for row in convert_to_matrix(strings)} - set(map(bytes, pool))
    assert len(missing) <= len(strings) // 10


def test_scheduling_reorders_only_commuting_moves():
    rng = np.random.default_rng(0)
    assert schedule_solution([Move(q, q + 1, Z, Z) for q in range(9)], [], rng).depth == 2
    assert schedule_solution([Move(q, q + 1, Z, X) for q in range(9)], [], rng).depth == 9


@pytest.mark.parametrize("seed", range(5))
def test_merging_single_qubit_gates_keeps_the_state(seed):
    circuit = build_clifford_circuit(3, 60, seed)
    merged = merge_single_qubit_gates(circuit)
    expected, actual = (
        c.to_stim().to_tableau().to_stabilizers(canonicalize=True) for c in (circuit, merged)
    )
    assert actual == expected
    assert merged.cnots == circuit.cnots and len(merged) < len(circuit)


def test_memory_for_a_small_state_does_not_grow_with_the_beam_width():
    state = build_graph_state(nx.cycle_graph(4))
    prepare(state, progress=False)  # This compiles or loads the kernels.
    tracemalloc.start()
    try:
        prepare(state, progress=False)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 20e6
