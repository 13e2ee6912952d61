"""Contract a staircase with a matrix product state, and fit its axes, as compiled kernels.

The contraction holds a window of ``width`` qubits and the bond to their right as one vector, with
the bond as its fastest index. ``positions`` and ``axes`` are those of a ``Staircase``. ``chain`` is
``(entries, offsets, bonds, width)``: during block j the bond has dimension ``bonds[j]``, and the
tensor that enters the window after that block starts at ``entries[offsets[j]]``.
"""

import math

import numpy as np

from qcsynth.compilation import compile_kernel, multiply_complex
from qcsynth.preparation.dense.kernels import compute_inner_product, compute_kron, get_block_indices
from qcsynth.program import Array

PROJECTION = -1  # The position that marks the last row of a block.
HISTORY_LENGTH = 40  # The number of steps from which L-BFGS estimates the curvature.
CHECK_INTERVAL = 8  # The number of iterations over which convergence is measured.
MAX_EXTRAPOLATION = 10  # A fit stops if it would need more intervals than this to succeed.
MIN_STEP = 1e-4

Chain = tuple[Array, Array, Array, int]


@compile_kernel()
def propagate_forward(chain: Chain, positions: Array, axes: Array, states: Array) -> None:
    """Apply the blocks to ``states[0]``, writing the state before each row to that row."""
    entries, offsets, bonds, width = chain
    row, block = 0, 0
    while row < len(positions):
        old, bond = states[row], bonds[block]
        half_size = bond << width - 1
        if positions[row] == PROJECTION:
            new, column_count = states[row + 1], 2 * bonds[block + 1]
            zero, one = axes[row, 0].conjugate(), axes[row, 1].conjugate()
            for index in range(column_count << width - 1):
                new[index] = 0
            for index in range(half_size):
                value = multiply_complex(zero, old[index])
                value += multiply_complex(one, old[index + half_size])
                source = np.uint64(offsets[block] + index % bond * column_count)
                destination = np.uint64(index // bond * column_count)
                for column in range(np.uint64(column_count)):
                    new[destination + column] += multiply_complex(value, entries[source + column])
            row, block = row + 1, block + 1
            continue
        new = states[row + 2]
        normal = compute_kron((axes[row, 0], axes[row, 1]), (axes[row + 1, 0], axes[row + 1, 1]))
        high, low = half_size >> positions[row], half_size >> positions[row + 1]
        for outer in range(0, 2 * half_size, 2 * high):
            for middle in range(outer, outer + high, 2 * low):
                for index in range(middle, middle + low):
                    indices = get_block_indices(index, high, low)
                    values = (old[indices[0]], old[indices[1]], old[indices[2]], old[indices[3]])
                    overlap = compute_inner_product(normal, values)
                    for entry in range(4):
                        change = multiply_complex(overlap + overlap, normal[entry])
                        new[indices[entry]] = values[entry] - change
        row += 2


@compile_kernel()
def propagate_backward(
    chain: Chain, positions: Array, axes: Array, states: Array, adjoint: Array, gradient: Array
) -> None:
    """Apply the adjoint of the blocks to ``adjoint`` in place.

    ``gradient`` receives the derivative of -2 Re <adjoint|states[-1]> with respect to the axes.
    """
    entries, offsets, bonds, width = chain
    projected = np.empty(len(adjoint) // 2, np.complex128)
    row, block = len(positions) - 1, len(bonds) - 1
    while row >= 0:
        if positions[row] == PROJECTION:
            block -= 1
            state, bond, column_count = states[row], bonds[block], 2 * bonds[block + 1]
            half_size = bond << width - 1
            for index in range(half_size):
                source = np.uint64(offsets[block] + index % bond * column_count)
                start, value = np.uint64(index // bond * column_count), 0j
                for column in range(np.uint64(column_count)):
                    entry_value = entries[source + column].conjugate()
                    value += multiply_complex(entry_value, adjoint[start + column])
                projected[index] = value
            for bit in range(2):
                total = 0j
                for index in range(half_size):
                    value = projected[index]
                    total += multiply_complex(value.conjugate(), state[bit * half_size + index])
                    adjoint[bit * half_size + index] = multiply_complex(axes[row, bit], value)
                gradient[row, bit] = -total - total
            row -= 1
            continue
        state, half_size = states[row - 1], bonds[block] << width - 1
        u, v = (axes[row - 1, 0], axes[row - 1, 1]), (axes[row, 0], axes[row, 1])
        normal, sums = compute_kron(u, v), (0j, 0j, 0j, 0j)
        high, low = half_size >> positions[row - 1], half_size >> positions[row]
        for outer in range(0, 2 * half_size, 2 * high):
            for middle in range(outer, outer + high, 2 * low):
                for index in range(middle, middle + low):
                    i0, i1, i2, i3 = indices = get_block_indices(index, high, low)
                    ket = (state[i0], state[i1], state[i2], state[i3])
                    bra = (adjoint[i0], adjoint[i1], adjoint[i2], adjoint[i3])
                    ket_weight = compute_inner_product(normal, ket).conjugate()
                    overlap = compute_inner_product(normal, bra)
                    sums = _add_multiple(sums, ket_weight, bra)
                    sums = _add_multiple(sums, overlap.conjugate(), ket)
                    reflected = _add_multiple(bra, -overlap - overlap, normal)
                    for entry in range(4):
                        adjoint[indices[entry]] = reflected[entry]
        for bit in range(2):
            first = multiply_complex(sums[2 * bit], v[0].conjugate())
            first += multiply_complex(sums[2 * bit + 1], v[1].conjugate())
            second = multiply_complex(sums[bit], u[0].conjugate())
            second += multiply_complex(sums[bit + 2], u[1].conjugate())
            gradient[row - 1, bit] = complex(4 * first.real, 4 * first.imag)
            gradient[row, bit] = complex(4 * second.real, 4 * second.imag)
        row -= 2


@compile_kernel()
def minimize_loss(
    chain: Chain,
    positions: Array,
    parameters: Array,
    states: Array,
    right: Array,
    goal: float,
    loss_to_beat: float,
    min_gain: float,
    max_iterations: int,
) -> tuple[float, int]:
    """Fit ``parameters``, the real view of the flattened axes, in place by L-BFGS.

    The loss is -log |<right|states[-1]>|^2, or -log <states[-1]|states[-1]> if ``right`` is empty.
    The fit stops at ``goal``, when an interval gains less than ``min_gain``, or when it is too slow
    to get below ``loss_to_beat``. It returns the loss and the number of evaluations. The loop is
    compiled because one iteration of SciPy's optimiser takes longer than several evaluations.
    """
    size = len(parameters)
    steps, changes = np.empty((HISTORY_LENGTH, size)), np.empty((HISTORY_LENGTH, size))
    curvatures, weights = np.empty(HISTORY_LENGTH), np.empty(HISTORY_LENGTH)
    gradient, direction = np.empty(size), np.empty(size)
    trial, trial_gradient = np.empty(size), np.empty(size)
    loss = _evaluate_loss(chain, positions, parameters, states, right, gradient)
    checked_loss, scale, stored_count, evaluation_count = loss, 0.1, 0, 1
    for iteration in range(1, max_iterations + 1):
        if loss <= goal:
            break
        for index in range(size):
            direction[index] = -gradient[index]
        oldest = max(0, stored_count - HISTORY_LENGTH)
        for age in range(stored_count - 1, oldest - 1, -1):
            slot = age % HISTORY_LENGTH
            weights[slot] = _compute_dot(steps[slot], direction) / curvatures[slot]
            _add_scaled(direction, -weights[slot], changes[slot])
        for index in range(size):
            direction[index] *= scale
        for age in range(oldest, stored_count):
            slot = age % HISTORY_LENGTH
            correction = _compute_dot(changes[slot], direction) / curvatures[slot]
            _add_scaled(direction, weights[slot] - correction, steps[slot])
        step = min(1.0, 1 / math.sqrt(_compute_dot(direction, direction) + 1e-300))
        smallest_step, trial_loss = step * MIN_STEP, loss
        while trial_loss >= loss and step > smallest_step:
            for index in range(size):
                trial[index] = parameters[index] + step * direction[index]
            trial_loss = _evaluate_loss(chain, positions, trial, states, right, trial_gradient)
            step, evaluation_count = step / 3, evaluation_count + 1
        if trial_loss >= loss:
            break
        slot, loss = stored_count % HISTORY_LENGTH, trial_loss
        for index in range(size):
            steps[slot, index] = trial[index] - parameters[index]
            changes[slot, index] = trial_gradient[index] - gradient[index]
            parameters[index], gradient[index] = trial[index], trial_gradient[index]
        curvatures[slot] = _compute_dot(steps[slot], changes[slot])
        if curvatures[slot] > 1e-30:
            scale = curvatures[slot] / _compute_dot(changes[slot], changes[slot])
            stored_count += 1
        else:  # The loss is concave along this step, so the estimate starts again.
            scale, stored_count = min(4 * scale, 1e6), 0
        if iteration % CHECK_INTERVAL == 0:
            gain, checked_loss = checked_loss - loss, loss
            if gain < min_gain or loss - loss_to_beat > MAX_EXTRAPOLATION * gain:
                break
    return loss, evaluation_count


@compile_kernel()
def _evaluate_loss(
    chain: Chain, positions: Array, parameters: Array, states: Array, right: Array, gradient: Array
) -> float:
    """Return the loss of the normalised axes in ``parameters``, and write its ``gradient``."""
    row_count = len(positions)
    axes, norms = np.empty((row_count, 2), np.complex128), np.empty(row_count)
    for row in range(row_count):
        part = parameters[4 * row : 4 * row + 4]
        norm = math.sqrt(part[0] ** 2 + part[1] ** 2 + part[2] ** 2 + part[3] ** 2)
        norms[row] = norm
        for bit in range(2):
            axes[row, bit] = complex(part[2 * bit] / norm, part[2 * bit + 1] / norm)
    propagate_forward(chain, positions, axes, states)
    output, output_size = states[row_count], chain[2][-1] << chain[3]
    bra, overlap = right if len(right) else output, complex(1e-100, 0.0)
    for index in range(output_size):
        overlap += multiply_complex(bra[index].conjugate(), output[index])
    squared_overlap = overlap.real**2 + overlap.imag**2
    factor = complex(overlap.real / squared_overlap, overlap.imag / squared_overlap)
    adjoint = np.empty(states.shape[1], np.complex128)
    for index in range(output_size):
        adjoint[index] = multiply_complex(factor, bra[index])
    derivatives = np.empty((row_count, 2), np.complex128)
    propagate_backward(chain, positions, axes, states, adjoint, derivatives)
    for row in range(row_count):
        # The component along the axis changes only its norm and phase.
        parallel = multiply_complex(axes[row, 0].conjugate(), derivatives[row, 0])
        parallel += multiply_complex(axes[row, 1].conjugate(), derivatives[row, 1])
        for bit in range(2):
            value = derivatives[row, bit] - multiply_complex(parallel, axes[row, bit])
            gradient[4 * row + 2 * bit] = value.real / norms[row]
            gradient[4 * row + 2 * bit + 1] = value.imag / norms[row]
    return -math.log(squared_overlap) * (1.0 if len(right) else 0.5)


@compile_kernel()
def _add_multiple(
    total: tuple[complex, ...], factor: complex, values: tuple[complex, ...]
) -> tuple[complex, complex, complex, complex]:
    return (
        total[0] + multiply_complex(factor, values[0]),
        total[1] + multiply_complex(factor, values[1]),
        total[2] + multiply_complex(factor, values[2]),
        total[3] + multiply_complex(factor, values[3]),
    )


@compile_kernel()
def _compute_dot(left: Array, right: Array) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@compile_kernel()
def _add_scaled(total: Array, factor: float, values: Array) -> None:
    for index in range(len(total)):
        total[index] += factor * values[index]
