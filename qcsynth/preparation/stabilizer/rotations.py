"""Convert between moves and Clifford circuits, with the fewest single-qubit gates."""

import itertools
import math
from collections.abc import Sequence
from functools import cache
from typing import Literal

import stim

from qcsynth.circuit import STIM_ROTATIONS, Circuit, Gate, count_quarter_turns, replace_target_qubit
from qcsynth.errors import ServiceError
from qcsynth.preparation.stabilizer.paulis import Move, X, Y, Z

# A frame gives the image of I, X, Z and Y under a single-qubit Clifford gate, without signs.
Frame = tuple[int, ...]
_IDENTITY_FRAME = (0, X, Z, Y)
_EXCHANGES = {"H": (0, Z, X, Y), "S": (0, Y, Z, X)}
# The gates that turn a Pauli into X or into Z, in the order of undoing the circuit.
_BASIS_CHANGES = {
    (X, X): "",
    (Z, X): "H",
    (Y, X): "S",
    (Z, Z): "",
    (X, Z): "H",
    (Y, Z): "SH",
}
_ROTATION_NAMES: tuple[Literal["RY", "RZ"], ...] = ("RZ", "RY")
_ANGLES = (math.pi / 2, -math.pi / 2, math.pi)


def convert_to_moves(circuit: Circuit) -> list[Move]:
    """Return the moves that take the state of a Clifford circuit to a product state."""
    frames: list[Frame] = [_IDENTITY_FRAME] * circuit.qubits
    moves = []
    for gate in reversed(circuit.gates):
        if gate[0] == "CNOT":
            moves.append(Move(gate[1], gate[2], frames[gate[1]][Z], frames[gate[2]][X]))
        elif gate[0] == "H" or count_quarter_turns(gate[1]) % 2:
            exchange = _EXCHANGES["S" if gate[0] == "RZ" else "H"]
            frames[gate[-1]] = tuple(frames[gate[-1]][pauli] for pauli in exchange)
    return moves


def build_gates(moves: Sequence[Move], generators: Sequence[stim.PauliString]) -> list[Gate]:
    """Return the gates that prepare the state of ``generators``, given moves that disentangle it.

    Each move becomes a CNOT and a change of basis. Stim then undoes these gates on the signed
    state, and the product state that remains gives the first gate on each qubit.

    Raises:
        ServiceError: The moves leave a qubit entangled, which would be a fault in the search.
    """
    qubit_count = len(generators[0])
    frames: list[Frame] = [_IDENTITY_FRAME] * qubit_count
    undone_gates: list[Gate] = []
    for qubit_a, qubit_b, pauli_a, pauli_b in moves:
        paulis = {qubit_a: frames[qubit_a][pauli_a], qubit_b: frames[qubit_b][pauli_b]}
        orientations = [
            {control: _BASIS_CHANGES[paulis[control], Z], target: _BASIS_CHANGES[paulis[target], X]}
            for control, target in itertools.permutations(paulis)
        ]
        changes = min(orientations, key=lambda names: len("".join(names.values())))
        for qubit, names in changes.items():
            for name in names:
                undone_gates.append(("H", qubit) if name == "H" else ("RZ", math.pi / 2, qubit))
                frames[qubit] = tuple(_EXCHANGES[name][pauli] for pauli in frames[qubit])
        control, target = changes
        undone_gates.append(("CNOT", control, target))
    gates = undone_gates[::-1]

    simulator = stim.TableauSimulator()
    simulator.set_state_from_stabilizers(generators, allow_redundant=True)
    simulator.do(Circuit(qubit_count, gates).to_stim().inverse())
    first_gates = []
    for qubit in range(qubit_count):
        stabilizer = simulator.peek_bloch(qubit)
        if stabilizer.weight == 0:
            raise ServiceError(f"the search left qubit {qubit} entangled; try another seed")
        sequence = _tabulate_shortest_sequences()[str(stabilizer)]
        first_gates += [replace_target_qubit(gate, qubit) for gate in sequence]
    return first_gates + gates


def merge_single_qubit_gates(circuit: Circuit) -> Circuit:
    """Replace each run of single-qubit gates by a shortest one with the same effect on the state.

    Args:
        circuit: A Clifford circuit.

    Returns:
        A circuit with the same CNOTs and the same state, up to a global phase. Its angles are
        exactly pi/2, -pi/2 or pi.
    """
    pending: dict[int, stim.Tableau] = {}
    entangled_qubits: set[int] = set()
    gates: list[Gate] = []

    def flush_qubit(qubit: int) -> None:
        if (tableau := pending.pop(qubit, None)) is not None:
            # Before a qubit's first CNOT, only the image of its initial state matters.
            key = _get_key(tableau) if qubit in entangled_qubits else str(tableau.z_output(0))
            gates.extend(
                replace_target_qubit(gate, qubit) for gate in _tabulate_shortest_sequences()[key]
            )

    for gate in circuit.gates:
        if gate[0] == "CNOT":
            flush_qubit(gate[1])
            flush_qubit(gate[2])
            entangled_qubits.update(gate[1:])
            gates.append(gate)
        else:
            pending[gate[-1]] = pending.get(gate[-1], stim.Tableau(1)).then(_get_tableau(gate))
    for qubit in sorted(pending):
        flush_qubit(qubit)
    return Circuit(circuit.qubits, gates)


def _get_tableau(gate: Gate) -> stim.Tableau:
    name = "H" if gate[0] == "H" else STIM_ROTATIONS[gate[0]][count_quarter_turns(gate[1])]
    return stim.Tableau.from_named_gate(name)


def _get_key(tableau: stim.Tableau) -> str:
    return f"{tableau.x_output(0)}{tableau.z_output(0)}"


@cache
def _tabulate_shortest_sequences() -> dict[str, tuple[Gate, ...]]:
    """Return a shortest gate list on qubit 0 for each Clifford gate and each stabilizer state.

    The key of a gate is ``_get_key`` of its tableau, and the key of a state is its stabilizer.
    """
    alphabet: list[Gate] = [("H", 0)]
    for name, angle in itertools.product(_ROTATION_NAMES, _ANGLES):
        alphabet.append((name, angle, 0))
    sequences: dict[str, tuple[Gate, ...]] = {}
    for length in range(4):
        for sequence in itertools.product(alphabet, repeat=length):
            tableau = stim.Tableau(1)
            for gate in sequence:
                tableau = tableau.then(_get_tableau(gate))
            sequences.setdefault(_get_key(tableau), sequence)
            sequences.setdefault(str(tableau.z_output(0)), sequence)
    return sequences
