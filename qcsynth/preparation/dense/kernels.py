"""The state of a list of reflections, and its derivatives, as compiled kernels.

``axes`` has a row for each qubit's initial state, then two for each reflection. ``masks`` has a
row for each reflection, with the bits of its two qubits in an amplitude's index.
"""

import math

import numpy as np

from qcsynth.compilation import compile_kernel, multiply_complex
from qcsynth.program import Array

Ket = tuple[complex, ...]


@compile_kernel()
def evaluate_step(
    target: Array, masks: Array, axes: Array, step: Array, new_axes: Array, residual: Array
) -> float:
    """Write ``axes`` plus ``step`` to ``new_axes``, and return the infidelity of their state.

    ``residual`` receives ``target`` minus that state, whose global phase is aligned with it.
    """
    for row in range(len(axes)):
        real, imaginary = step[2 * row + 1], step[2 * row + 2]
        norm = math.sqrt(1 + real * real + imaginary * imaginary)
        axis, orthogonal = _get_basis(axes, row)
        for column in range(2):
            value = axis[column] + multiply_complex(complex(real, imaginary), orthogonal[column])
            new_axes[row, column] = complex(value.real / norm, value.imag / norm)
    qubit_count = len(axes) - 2 * len(masks)
    state = residual
    _write_product_state(new_axes, qubit_count, state)
    for gate in range(len(masks)):
        row, high, low = qubit_count + 2 * gate, masks[gate, 0], masks[gate, 1]
        normal = compute_kron(_get_basis(new_axes, row)[0], _get_basis(new_axes, row + 1)[0])
        index = 0
        while index < len(state):
            block = get_block_indices(index, high, low)
            old = (state[block[0]], state[block[1]], state[block[2]], state[block[3]])
            overlap = compute_inner_product(normal, old)
            for entry in range(4):
                state[block[entry]] -= multiply_complex(overlap + overlap, normal[entry])
            index = ((index | high | low) + 1) & ~(high | low)
    overlap = complex(1e-100, 0.0)  # The offset gives an orthogonal state a defined phase.
    for index in range(len(state)):
        overlap += multiply_complex(state[index].conjugate(), target[index])
    magnitude = math.sqrt(overlap.real * overlap.real + overlap.imag * overlap.imag)
    phase = complex(overlap.real / magnitude, overlap.imag / magnitude)
    for column in range(2):
        new_axes[0, column] = multiply_complex(new_axes[0, column], phase)
    squared_distance = 0.0
    for index in range(len(state)):
        difference = target[index] - multiply_complex(phase, state[index])
        residual[index] = difference
        squared_distance += difference.real * difference.real + difference.imag * difference.imag
    return squared_distance - squared_distance * squared_distance / 4


@compile_kernel()
def write_jacobian(masks: Array, axes: Array, state: Array, jacobian: Array) -> None:
    """Fill the zeroed ``jacobian``: a column for the global phase, then two for each axis.

    The real and imaginary parts of an amplitude have a row each, so that a reflection operates
    on contiguous rows. ``state`` is scratch space for one state vector.
    """
    qubit_count = len(axes) - 2 * len(masks)
    _write_product_state(axes, qubit_count, state)
    for index in range(len(state)):
        _set_entry(jacobian, np.uint64(index), 0, multiply_complex(1j, state[index]))
        for qubit in range(qubit_count):
            mask = 1 << qubit_count - 1 - qubit
            axis, orthogonal = _get_basis(axes, qubit)
            others = multiply_complex(axis[0].conjugate(), state[index & ~mask])
            others += multiply_complex(axis[1].conjugate(), state[index | mask])
            derivative = multiply_complex(others, orthogonal[1 if index & mask else 0])
            _set_entry(jacobian, np.uint64(index), 2 * qubit + 1, derivative)
            _set_entry(jacobian, np.uint64(index), 2 * qubit + 2, multiply_complex(1j, derivative))
    for gate in range(len(masks)):
        row, high, low = qubit_count + 2 * gate, masks[gate, 0], masks[gate, 1]
        (u, u_orthogonal), (v, v_orthogonal) = _get_basis(axes, row), _get_basis(axes, row + 1)
        normal = compute_kron(u, v)
        tangents = (compute_kron(u_orthogonal, v), compute_kron(u, v_orthogonal))
        index = 0
        while index < len(state):
            block = get_block_indices(index, high, low)
            # Column 0 holds i times the state before this reflection.
            old = _get_amplitude_block(jacobian, block, 0)
            normal_overlap = multiply_complex(2j, compute_inner_product(normal, old))
            for side in range(2):
                tangent, column = tangents[side], 2 * (row + side) + 1
                tangent_overlap = multiply_complex(2j, compute_inner_product(tangent, old))
                for entry in range(4):
                    first = multiply_complex(tangent[entry], normal_overlap)
                    second = multiply_complex(normal[entry], tangent_overlap)
                    rotated = multiply_complex(1j, first - second)
                    _set_entry(jacobian, block[entry], column, first + second)
                    _set_entry(jacobian, block[entry], column + 1, rotated)
            for column in range(2 * row + 1):
                old = _get_amplitude_block(jacobian, block, column)
                overlap = compute_inner_product(normal, old)
                for entry in range(4):
                    change = multiply_complex(overlap + overlap, normal[entry])
                    _set_entry(jacobian, block[entry], column, old[entry] - change)
            index = ((index | high | low) + 1) & ~(high | low)


@compile_kernel()
def _write_product_state(axes: Array, qubit_count: int, state: Array) -> None:
    """Write the tensor product of the first ``qubit_count`` axes to ``state``."""
    state[0] = complex(1.0, 0.0)
    for bit in range(qubit_count):
        size, qubit = 1 << bit, qubit_count - 1 - bit
        for index in range(size):
            state[index + size] = multiply_complex(state[index], axes[qubit, 1])
            state[index] = multiply_complex(state[index], axes[qubit, 0])


@compile_kernel()
def _get_basis(axes: Array, row: int) -> tuple[Ket, Ket]:
    """Return an axis and the state that is orthogonal to it."""
    zero, one = axes[row, 0], axes[row, 1]
    return (zero, one), (complex(-one.real, one.imag), complex(zero.real, -zero.imag))


@compile_kernel()
def compute_kron(u: Ket, v: Ket) -> Ket:
    return (
        multiply_complex(u[0], v[0]),
        multiply_complex(u[0], v[1]),
        multiply_complex(u[1], v[0]),
        multiply_complex(u[1], v[1]),
    )


@compile_kernel()
def compute_inner_product(bra: Ket, ket: Ket) -> complex:
    real, imaginary = 0.0, 0.0
    for entry in range(4):
        left, right = bra[entry], ket[entry]
        real += left.real * right.real + left.imag * right.imag
        imaginary += left.real * right.imag - left.imag * right.real
    return complex(real, imaginary)


@compile_kernel()
def get_block_indices(index: int, high: int, low: int) -> tuple[np.uint64, ...]:
    """Return the indices of the four amplitudes that a reflection mixes.

    numba does not test an unsigned index for wraparound, which lets it vectorise the loops.
    """
    return (
        np.uint64(index),
        np.uint64(index + low),
        np.uint64(index + high),
        np.uint64(index + high + low),
    )


@compile_kernel()
def _get_amplitude_block(jacobian: Array, block: tuple[np.uint64, ...], column: int) -> Ket:
    return (
        _get_entry(jacobian, block[0], column),
        _get_entry(jacobian, block[1], column),
        _get_entry(jacobian, block[2], column),
        _get_entry(jacobian, block[3], column),
    )


@compile_kernel()
def _get_entry(jacobian: Array, index: np.uint64, column: int) -> complex:
    row, unsigned_column = index + index, np.uint64(column)
    return complex(jacobian[row, unsigned_column], jacobian[row + np.uint64(1), unsigned_column])


@compile_kernel()
def _set_entry(jacobian: Array, index: np.uint64, column: int, value: complex) -> None:
    row, unsigned_column = index + index, np.uint64(column)
    jacobian[row, unsigned_column] = value.real
    jacobian[row + np.uint64(1), unsigned_column] = value.imag
