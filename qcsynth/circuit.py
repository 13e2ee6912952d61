"""The circuit type. Its gates are the paper's H, CNOT and RY, plus RZ for universality."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from random import Random
from typing import TYPE_CHECKING, Any, Literal, TypeGuard

from qcsynth.errors import InputError, TooLargeError, format_value

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from numpy.typing import NDArray

Gate = (
    tuple[Literal["H"], int]
    | tuple[Literal["CNOT"], int, int]
    | tuple[Literal["RY", "RZ"], float, int]
)
Edge = tuple[int, int]

DEFAULT_ANGLES = (0.1, 0.42, 1.0)
MAX_QUBITS = 1_000_000
MAX_GATES = 50_000_000
GATE_NAMES = {"H": "H", "HADAMARD": "H", "CNOT": "CNOT", "CX": "CNOT", "RY": "RY", "RZ": "RZ"}
ROTATIONS = ("RY", "RZ")
H, CNOT, RY, RZ = 0.0, 1.0, 2.0, 3.0  # the kinds of a program's rows
# Stim's gate for a rotation by 0, 1, 2 and 3 times pi/2, up to a global phase.
STIM_ROTATIONS = {"RY": ("I", "SQRT_Y", "Y", "SQRT_Y_DAG"), "RZ": ("I", "S", "Z", "S_DAG")}
CLIFFORD_ANGLE_TOLERANCE = 1e-12
_QASM = {
    "H": "h q[{}];",
    "CNOT": "cx q[{}],q[{}];",
    "RY": "ry({:#}) q[{}];",
    "RZ": "rz({:#}) q[{}];",
}
_FORMS = {
    "H": "('H', qubit)",
    "CNOT": "('CNOT', control, target)",
    "RY": "('RY', angle, qubit)",
    "RZ": "('RZ', angle, qubit)",
}


class Circuit:
    """An immutable list of gates on qubits that start in state 0.

    Args:
        qubits: The size of the register. Idle qubits count, and lower Q.
        gates: ``("H", qubit)``, ``("CNOT", control, target)``, ``("RY", angle, qubit)`` or
            ``("RZ", angle, qubit)``.
        degrees: Read the angles as degrees. They are always stored in radians.

    Raises:
        InputError: A gate is unknown, malformed or outside the register.

    >>> Circuit(2, [("h", 0), ("cx", 0, 1)])
    Circuit(2, [('H', 0), ('CNOT', 0, 1)])
    """

    __slots__ = ("_gates", "_qubits", "_rows")

    def __init__(
        self, qubits: int, gates: Iterable[Sequence[object]] = (), *, degrees: bool = False
    ) -> None:
        if type(qubits) is not int or not 0 < qubits <= MAX_QUBITS:
            qubits = validate_qubit_count(qubits)
        given = list(gates)
        if _is_canonical(given, qubits):
            checked = given
        else:
            checked = [_normalize_gate(gate, qubits, i) for i, gate in enumerate(given, 1)]
        if degrees:
            checked = [
                g if g[0] == "H" or g[0] == "CNOT" else (g[0], math.radians(g[1]), g[2])
                for g in checked
            ]
        self._qubits = qubits
        self._gates: tuple[Gate, ...] | None = tuple(checked)
        # A circuit made by from_rows stores the array, and builds the larger tuples on demand.
        self._rows: NDArray[np.float64] | None = None

    @classmethod
    def from_rows(cls, qubits: int, rows: "NDArray[np.float64]") -> Circuit:
        """Wrap the rows of a ``Program`` without copying or validating them.

        :meta private:
        """
        circuit = cls(qubits)
        circuit._gates, circuit._rows = None, rows
        return circuit

    @property
    def rows(self) -> "NDArray[np.float64] | None":
        """The array that was given to ``from_rows``, or None for any other circuit.

        :meta private:
        """
        return self._rows

    @property
    def qubits(self) -> int:
        """The size of the register."""
        return self._qubits

    @property
    def gates(self) -> tuple[Gate, ...]:
        """The gates in order, with upper-case names and angles in radians."""
        if self._gates is None:
            assert self._rows is not None
            self._gates = tuple(map(_decode_row, *self._rows.T.tolist()))
        return self._gates

    @classmethod
    def random(
        cls,
        qubits: int,
        gates: int,
        seed: int | Random = 0,
        *,
        angles: Sequence[float] = DEFAULT_ANGLES,
        edges: Sequence[Edge] | None = None,
    ) -> Circuit:
        """Draw each gate's type, qubits and angle uniformly, as the paper does.

        Args:
            qubits: The size of the register.
            gates: The number of gates.
            seed: A seed, or the random number generator to draw from.
            angles: The angles that RY may take, in radians. With none, no RY is drawn.
            edges: The pairs of qubits that a CNOT may join. The default is every pair.

        Returns:
            A circuit of H, CNOT and RY gates.

        Raises:
            InputError: ``qubits`` is not a positive integer, or an edge is outside the register.
        """
        rng = seed if isinstance(seed, Random) else Random(seed)
        qubits = validate_qubit_count(qubits)
        return cls(qubits, [draw_random_gate(rng, qubits, angles, edges) for _ in range(gates)])

    @property
    def cnots(self) -> int:
        """The number of CNOT gates."""
        return sum(gate[0] == "CNOT" for gate in self.gates)

    @property
    def depth(self) -> int:
        """The number of layers when every gate runs as early as it can."""
        level = [0] * self._qubits
        for gate in self.gates:
            top = 1 + max(level[q] for q in get_gate_qubits(gate))
            for q in get_gate_qubits(gate):
                level[q] = top
        return max(level)

    def to_qiskit(self) -> Any:
        """Return a ``qiskit.QuantumCircuit`` with the same qubit numbers."""
        from qiskit import QuantumCircuit

        circuit = QuantumCircuit(self._qubits)
        add = {"H": circuit.h, "CNOT": circuit.cx, "RY": circuit.ry, "RZ": circuit.rz}
        for name, *arguments in self.gates:
            add[name](*arguments)
        return circuit

    def to_quimb(self) -> Any:
        """Return a ``quimb.tensor.Circuit``, idle qubits included."""
        from quimb.tensor import Circuit as QuimbCircuit

        circuit = QuimbCircuit(self._qubits)
        circuit.apply_gates(self.gates)
        return circuit

    def to_stim(self) -> Any:
        """Convert a Clifford circuit to Stim's gates, up to a global phase.

        Returns:
            A ``stim.Circuit`` on the same number of qubits.

        Raises:
            InputError: The angle of a rotation is not a multiple of pi/2.

        >>> print(Circuit(2, [("RY", math.pi / 2, 0), ("CNOT", 0, 1)]).to_stim())
        SQRT_Y 0
        CX 0 1
        """
        import stim

        lines = []
        for position, gate in enumerate(self.gates, 1):
            if gate[0] == "H":
                lines.append(f"H {gate[1]}")
            elif gate[0] == "CNOT":
                lines.append(f"CX {gate[1]} {gate[2]}")
            elif abs(math.sin(2 * gate[1])) / 2 <= CLIFFORD_ANGLE_TOLERANCE:
                quarter_turns = count_quarter_turns(gate[1])
                lines.append(f"{STIM_ROTATIONS[gate[0]][quarter_turns]} {gate[2]}")
            else:
                raise InputError(
                    f"gate {position}, {gate}, is not a Clifford gate, so Stim cannot represent "
                    "it; use OpenQASM for angles that are not multiples of pi/2"
                )
        circuit = stim.Circuit("\n".join(lines))
        if circuit.num_qubits < self._qubits:  # Stim infers the register from the highest qubit
            circuit.append("I", [self._qubits - 1])
        return circuit

    def to_qasm(self) -> str:
        """Return the text of an OpenQASM 2 program, with every digit of the angles."""
        lines = ["OPENQASM 2.0;", 'include "qelib1.inc";', f"qreg q[{self._qubits}];"]
        lines += [_QASM[name].format(*arguments) for name, *arguments in self.gates]
        return "\n".join(lines) + "\n"

    def draw(self, ax: "Axes | None" = None) -> "Figure":
        """Draw the circuit.

        Args:
            ax: The matplotlib axes to draw on. The default is a new figure.

        Returns:
            The matplotlib figure.
        """
        from qcsynth.plotting import draw_circuit

        return draw_circuit(self.to_qiskit(), ax)

    def _repr_png_(self) -> bytes | None:
        from qcsynth.plotting import render_png

        return render_png(self.draw()) if self._qubits <= 40 and len(self) <= 200 else None

    def __len__(self) -> int:
        return len(self.gates if self._rows is None else self._rows)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Circuit):
            return NotImplemented
        return self._qubits == other._qubits and self.gates == other.gates

    def __hash__(self) -> int:
        return hash(self.gates)

    def __repr__(self) -> str:
        return f"Circuit({self._qubits}, {list(self.gates)})"


def get_gate_qubits(gate: Gate) -> tuple[int, ...]:
    """Return the qubits that ``gate`` acts on."""
    return gate[1:] if gate[0] == "CNOT" else (gate[-1],)


def remap_qubits(gates: Iterable[Gate], mapping: Sequence[int] | dict[int, int]) -> list[Gate]:
    """Move every gate from qubit ``q`` to qubit ``mapping[q]``."""
    return [
        ("CNOT", mapping[g[1]], mapping[g[2]])
        if g[0] == "CNOT"
        else replace_target_qubit(g, mapping[g[-1]])
        for g in gates
    ]


def split_components(circuit: Circuit) -> list[tuple[list[int], Circuit]]:
    """Split ``circuit`` into the sets of qubits that its CNOTs connect, omitting idle qubits.

    Returns:
        Each component's qubits in ascending order, and its gates on qubits numbered from 0.
    """
    from scipy.cluster.hierarchy import DisjointSet

    components = DisjointSet(qubit for gate in circuit.gates for qubit in get_gate_qubits(gate))
    for gate in circuit.gates:
        if gate[0] == "CNOT":
            components.merge(gate[1], gate[2])
    gates_by_root: dict[int, list[Gate]] = defaultdict(list)
    for gate in circuit.gates:
        gates_by_root[components[gate[-1]]].append(gate)
    parts = []
    for root, gates in gates_by_root.items():
        qubits = sorted(components.subset(root))
        indices = {qubit: index for index, qubit in enumerate(qubits)}
        parts.append((qubits, Circuit(len(qubits), remap_qubits(gates, indices))))
    return parts


def count_quarter_turns(angle: float) -> int:
    """Return the multiple of pi/2, from 0 to 3, that is closest to ``angle`` modulo 2 pi."""
    return round(math.atan2(math.sin(angle), math.cos(angle)) / (math.pi / 2)) % 4


def replace_target_qubit(gate: Gate, qubit: int) -> Gate:
    """Return ``gate`` with ``qubit`` as its only qubit or, for a CNOT, as its target."""
    if gate[0] == "H":
        return ("H", qubit)
    if gate[0] == "CNOT":
        return ("CNOT", gate[1], qubit)
    return (gate[0], gate[1], qubit)


def draw_random_gate(
    rng: Random, qubits: int, angles: Sequence[float], edges: Sequence[Edge] | None
) -> Gate:
    """Draw a gate uniformly from the types that ``angles`` and ``edges`` allow."""
    while True:
        kind = rng.randrange(3)
        if kind == 0:
            return ("H", rng.randrange(qubits))
        if kind == 1 and angles:
            return ("RY", rng.choice(angles), rng.randrange(qubits))
        if kind == 2 and qubits > 1 and (edges is None or edges):
            return draw_random_cnot(rng, qubits, edges)


def draw_random_cnot(rng: Random, qubits: int, edges: Sequence[Edge] | None) -> Gate:
    """Draw a CNOT with a uniform edge and direction. ``edges=None`` allows every pair."""
    if edges is None:
        control = rng.randrange(qubits)
        return ("CNOT", control, (control + rng.randrange(1, qubits)) % qubits)
    a, b = rng.choice(edges)
    return ("CNOT", a, b) if rng.random() < 0.5 else ("CNOT", b, a)


def validate_qubit_count(qubits: object) -> int:
    """Return ``qubits`` as an ``int``, or raise InputError if it is no valid register size."""
    if isinstance(qubits, bool) or not isinstance(qubits, Integral) or qubits < 1:
        raise InputError(f"qubits must be a positive whole number, not {format_value(qubits)}")
    if int(qubits) > MAX_QUBITS:
        raise TooLargeError(f"{int(qubits):,} qubits exceeds the limit of {MAX_QUBITS:,}")
    return int(qubits)


def _decode_row(kind: float, qubit: float, value: float) -> Gate:
    if kind == H:
        return ("H", int(qubit))
    if kind == CNOT:
        return ("CNOT", int(qubit), int(value))
    return ("RY" if kind == RY else "RZ", value, int(qubit))


def _is_canonical(gates: list[Any], n: int) -> TypeGuard[list[Gate]]:
    """Return whether ``gates`` need no conversion. This is every oracle call's fast path."""
    try:
        for gate in gates:
            if type(gate) is not tuple:
                return False
            if gate[0] == "H":
                _, b = gate
            else:
                name, a, b = gate
                if name == "CNOT":
                    if type(a) is not int or a == b or not 0 <= a < n:
                        return False
                elif name not in ROTATIONS or type(a) is not float or a - a != 0.0:
                    return False
            if type(b) is not int or not 0 <= b < n:
                return False
    except ValueError, IndexError:
        return False
    return True


def _normalize_gate(gate: object, qubits: int, position: int) -> Gate:
    """Return ``gate`` in canonical form, or raise InputError with the reason.

    The loop sends these reasons to the model, so recorded runs depend on their exact text.
    """

    def make_gate_error(reason: str) -> InputError:
        return InputError(f"gate {position}, {format_value(gate)}: {reason}")

    if not isinstance(gate, list | tuple) or not gate or not isinstance(gate[0], str):
        raise make_gate_error(f"write a gate as one of {', '.join(_FORMS.values())}")
    name, arguments = GATE_NAMES.get(gate[0].upper()), list(gate[1:])
    if name is None:
        raise make_gate_error("unknown gate; the gates are H, CNOT, RY and RZ")
    if len(arguments) == 1 and isinstance(arguments[0], list | tuple):
        arguments = list(arguments[0])
    numeric = all(isinstance(a, Real) and not isinstance(a, bool) for a in arguments)
    if len(arguments) != (1 if name == "H" else 2) or not numeric:
        raise make_gate_error(f"expected {_FORMS[name]}")
    angle = [arguments.pop(0)] if name in ROTATIONS else []
    if angle and not abs(angle[0]) < 1e308:
        raise make_gate_error("the angle must be finite")
    for qubit in arguments:
        if not isinstance(qubit, Integral):
            raise make_gate_error(f"a qubit is a whole number; expected {_FORMS[name]}")
        if not 0 <= int(qubit) < qubits:
            raise make_gate_error(f"qubit {qubit} is out of range, which is 0 to {qubits - 1}")
    if name == "CNOT" and arguments[0] == arguments[1]:
        raise make_gate_error("a CNOT needs two different qubits")
    if name == "H":
        return ("H", int(arguments[0]))
    if name == "CNOT":
        return ("CNOT", int(arguments[0]), int(arguments[1]))
    return ("RY" if name == "RY" else "RZ", float(angle[0]), int(arguments[0]))
