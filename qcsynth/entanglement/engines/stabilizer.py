"""The stabilizer engine, for Clifford circuits of any depth."""

from typing import Any

import numpy as np

from qcsynth import gf2
from qcsynth.circuit import STIM_ROTATIONS, count_quarter_turns
from qcsynth.compilation import compile_kernel
from qcsynth.program import CNOT, RY, Array, H

MAX_TOTAL_ANGLE_ERROR = 1e-11


def is_clifford(ops: Array) -> bool:
    """Return whether every rotation is by a multiple of pi/2.

    Args:
        ops: The rows of the program.

    Returns:
        True if the deviations of the angles add up to at most ``MAX_TOTAL_ANGLE_ERROR``.
    """
    angles = ops[ops[:, 0] >= RY, 2]
    return bool(np.abs(np.sin(2 * angles)).sum() / 2 <= MAX_TOTAL_ANGLE_ERROR)


def simulate_nearest_clifford(qubit_count: int, ops: Array) -> Any:
    """Simulate a program with every angle rounded to a multiple of pi/2.

    Args:
        qubit_count: The size of the register.
        ops: The rows of the program.

    Returns:
        A ``stim.TableauSimulator`` in the final state.
    """
    import stim

    lines = []
    for kind, qubit, value in ops.tolist():
        if kind == CNOT:
            lines.append(f"CX {qubit:.0f} {value:.0f}")
        elif kind == H:
            lines.append(f"H {qubit:.0f}")
        else:
            gate = STIM_ROTATIONS["RY" if kind == RY else "RZ"][count_quarter_turns(value)]
            lines.append(f"{gate} {qubit:.0f}")
    simulator = stim.TableauSimulator()
    simulator.set_num_qubits(qubit_count)
    simulator.do(stim.Circuit("\n".join(lines)))
    return simulator


def compute_purities(qubit_count: int, ops: Array, subsets: Array) -> Array:
    """Compute purities from the tableau of a Clifford program.

    Args:
        qubit_count: The size of the register.
        ops: The rows of a program for which :func:`is_clifford` holds.
        subsets: One subset of qubits in each row.

    Returns:
        The purity of each subset.
    """
    inverse = simulate_nearest_clifford(qubit_count, ops).current_inverse_tableau()
    x_images, _, z_images, *_ = inverse.to_numpy(bit_packed=True)
    return _compute_purities_from_ranks(x_images, z_images, subsets)


@compile_kernel()
def _compute_purities_from_ranks(x_images: Array, z_images: Array, subsets: Array) -> Array:
    """Compute purities from the packed X bits of each qubit's X and Z under the inverse circuit.

    A Pauli string has expectation 1 or -1 if these bits cancel, and 0 otherwise. On m qubits there
    are 2**(2m - rank) such strings, so the purity is 2**(m - rank).
    """
    subset_size, byte_count = subsets.shape[1], x_images.shape[1]
    rows = np.empty((2 * subset_size, byte_count), np.uint8)
    pivots, no_additions = np.empty(len(rows), np.int64), np.empty((0, 2), np.int64)
    purities = np.empty(len(subsets))
    for subset in range(len(subsets)):
        for position in range(subset_size):
            qubit = subsets[subset, position]
            for byte in range(byte_count):
                rows[2 * position, byte] = x_images[qubit, byte]
                rows[2 * position + 1, byte] = z_images[qubit, byte]
        rank, _ = gf2.reduce_packed_rows(rows, 8 * byte_count, pivots, no_additions)
        purities[subset] = (1 << subset_size) / (1 << rank)
    return purities
