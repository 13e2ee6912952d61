"""The public functions of state preparation."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from threadpoolctl import threadpool_limits

from qcsynth.circuit import Circuit, validate_qubit_count
from qcsynth.errors import InputError, format_value
from qcsynth.formats.sources import BitOrder
from qcsynth.preparation.assembly import SearchOptions, synthesize_target
from qcsynth.preparation.device import resolve_device
from qcsynth.preparation.layout import Layout, check_layout, parse_layout
from qcsynth.preparation.progress import Progress, track_progress
from qcsynth.preparation.targets import resolve_target

EXACT_FIDELITY = 1 - 1e-9
FIDELITY_MARGIN = 1e-10  # The result exceeds the requested fidelity in any simulator's rounding.
MAX_EFFORT = 1000


@dataclass(frozen=True)
class Preparation:
    """The result of :func:`.find_preparation`. It unpacks as ``circuit, fidelity, interrupted``.

    Attributes:
        circuit: The circuit, on the device's qubits.
        fidelity: Its confirmed squared overlap with the target.
        interrupted: Whether Ctrl-C ended the search early.
        layout: The device qubit of each target qubit.
    """

    circuit: Circuit
    fidelity: float
    interrupted: bool
    layout: list[int]

    def __iter__(self) -> Iterator[Any]:
        return iter((self.circuit, self.fidelity, self.interrupted))

    def __len__(self) -> int:
        return 3

    def __getitem__(self, index: int | slice) -> Any:
        return tuple(self)[index]


def prepare(
    target: object,
    coupling: object = None,
    fidelity: float | None = None,
    *,
    layout: Layout = None,
    effort: float = 1.0,
    bit_order: BitOrder = "big",
    seed: int = 0,
    progress: Progress = None,
) -> Circuit:
    """Find a circuit of H, CNOT, RY and RZ gates that prepares a state with few CNOTs.

    Each tensor factor is prepared separately, and its circuit is confirmed by Stim if it is a
    stabilizer state and otherwise by simulation. Among equal CNOT counts, the lower two-qubit depth
    is preferred. A target circuit that fits the map never gains CNOTs. Ctrl-C returns the best
    circuit so far.

    Args:
        target: A circuit or a state, as :func:`meyer_wallach` takes it: a vector, a SciPy sparse
            row, a dict from bitstrings to amplitudes, a file of amplitudes or a quimb
            ``MatrixProductState``. It may also be stabilizer generators such as
            ``["XX", "-ZZ"]``, in which qubit 0 is first.
        coupling: A map as :class:`Task` takes it, or a Qiskit backend or ``Target``, whose dead
            qubits and gates are avoided. The default is all pairs. CNOTs follow the directions of
            a backend, ``Target`` or ``CouplingMap``, and other maps are undirected. The circuit
            spans the whole map, and leaves its other qubits in state 0.
        fidelity: The minimum squared overlap with the target. The default, and the highest value
            that is enforced, is 1 - 1e-9.
        layout: The device qubit of each target qubit, or ``"auto"`` to choose them, which
            :func:`.find_preparation` reports. The default puts qubit i on qubit i.
        effort: A multiplier for the length of the search, above 0 and at most 1,000.
        bit_order: How plain amplitudes are indexed. With the default, ``"big"``, qubit 0
            is the most significant bit, as in quimb. Use ``"little"`` for Qiskit's
            ``Statevector.data``. A ``Statevector`` itself, like a circuit, needs no setting.
        seed: The same seed gives the same circuit on one machine, whatever its load.
        progress: Whether to show a progress bar. By default it appears after two seconds. A
            function is instead called with the completed fraction and the fewest CNOTs so far
            for the current factor.

    Returns:
        The circuit.

    Raises:
        InputError: An argument is invalid, or the map cannot connect a factor's qubits.
        TooLargeError: A stabilizer state or a factor has more than 500 qubits. Or a non-stabilizer
            factor of more than 8 qubits is too entangled: ``fidelity`` needs a Schmidt rank above
            16, or the search ends below it. The message gives the fidelity that was reached.

    >>> prepare([0, 0.6, 0.8, 0]).cnots
    1
    """
    return find_preparation(
        target,
        coupling,
        fidelity,
        layout=layout,
        effort=effort,
        bit_order=bit_order,
        seed=seed,
        progress=progress,
    ).circuit


def find_preparation(
    target: object,
    coupling: object = None,
    fidelity: float | None = None,
    *,
    layout: Layout = None,
    effort: float = 1.0,
    bit_order: BitOrder = "big",
    seed: int = 0,
    progress: Progress = None,
) -> Preparation:
    """Find a circuit as :func:`.prepare` does, and report its fidelity and layout.

    Args:
        target: A circuit, a state or stabilizer generators.
        coupling: A coupling map, or a Qiskit backend or ``Target``.
        fidelity: The minimum squared overlap with the target.
        layout: The device qubit of each target qubit, or ``"auto"``.
        effort: A multiplier for the length of the search.
        bit_order: ``"big"`` or ``"little"``, for plain amplitudes.
        seed: The seed of the search.
        progress: Whether to show a progress bar, or a function that receives the progress.

    Returns:
        An object with the attributes ``circuit``, ``fidelity``, ``interrupted`` and ``layout``.
        It unpacks as the first three.

    Raises:
        InputError: An argument is invalid, or the map cannot connect a factor's qubits.
        TooLargeError: A factor is too large for every method.

    >>> find_preparation([0, 0.6, 0.8, 0], "grid:2x2", layout=[3, 1]).layout
    [3, 1]
    """
    _validate_options(fidelity, effort, bit_order, seed)
    max_infidelity = 1 - min(float(fidelity or 1), EXACT_FIDELITY) - FIDELITY_MARGIN
    with threadpool_limits(1):
        factorized = resolve_target(target, bit_order, max_infidelity)
        positions = parse_layout(layout, factorized.qubit_count)
        min_qubit_count = factorized.qubit_count if positions is None else max(positions) + 1
        device = resolve_device(coupling, validate_qubit_count(min_qubit_count))
        check_layout(positions, factorized.qubit_count, device)
        with track_progress(progress) as tracker:
            options = SearchOptions(
                max_infidelity, float(effort), int(seed), tracker.report_progress
            )
            result = synthesize_target(factorized, device, positions, options)
    return Preparation(result.circuit, result.fidelity, tracker.is_interrupted, result.layout)


def _validate_options(fidelity: object, effort: object, bit_order: object, seed: object) -> None:
    if fidelity is not None and not (isinstance(fidelity, Real) and 0 < float(fidelity) <= 1):
        raise InputError(
            f"fidelity must be a number above 0 and at most 1, not {format_value(fidelity)}"
        )
    if not (isinstance(effort, Real) and 0 < float(effort) <= MAX_EFFORT):
        raise InputError(
            f"effort must be a number above 0 and at most {MAX_EFFORT:,}, "
            f"not {format_value(effort)}"
        )
    if not (isinstance(bit_order, str) and bit_order in ("big", "little")):
        raise InputError(f"bit_order must be 'big' or 'little', not {format_value(bit_order)}")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a non-negative integer, not {format_value(seed)}")
