"""Validate an array as a pure state of qubits."""

from typing import Any

import numpy as np

from qcsynth.errors import InputError, format_value
from qcsynth.program import Array

_NORM_TOLERANCE = 1e-4


def convert_state(source: Any) -> Array:
    """Convert a state vector or a pure density matrix to a normalized vector.

    Args:
        source: Anything that NumPy reads as an array of numbers.

    Returns:
        A contiguous one-dimensional array, which may share memory with ``source``.

    Raises:
        InputError: ``source`` has the wrong type, shape or norm, or is a mixed state.
    """
    try:
        state = np.asarray(source)
    except ValueError:
        state = np.array(None)
    if state.dtype.kind not in "iufc" or state.ndim == 0:
        raise InputError(
            "expected a Circuit, a Qiskit, quimb or Stim circuit, or a state vector, "
            f"not {format_value(source)}; wrap a gate list in Circuit(qubits, gates)"
        )
    if state.shape == (len(state),) * 2 and abs(state.trace() - 1) <= _NORM_TOLERANCE:
        state = _extract_pure_state(state / state.trace())
    if state.size != max(state.shape) or state.size < 2 or state.size.bit_count() != 1:
        raise InputError(f"a state vector has 2, 4, 8, ... amplitudes, not shape {state.shape}")
    state = np.ascontiguousarray(state.ravel(), complex if state.dtype.kind == "c" else float)
    norm = np.sqrt(np.vdot(state, state).real)
    check_norm(norm)
    return state if abs(norm - 1) < 1e-13 else state / norm


def check_norm(norm: float) -> None:
    """Raise InputError unless a state's ``norm`` is 1, apart from rounding."""
    if not np.isfinite(norm):
        raise InputError(f"the state's norm is {norm}; an amplitude is NaN, infinite or too large")
    if norm == 0:
        raise InputError("the state's norm is 0; at least one amplitude must be nonzero")
    if abs(norm - 1) > _NORM_TOLERANCE:
        raise InputError(f"a state vector has norm 1, not {norm:.6g}; divide it by its norm")


def _extract_pure_state(density_matrix: Array) -> Array:
    """Return the vector whose projector is ``density_matrix``."""
    pivot = density_matrix.diagonal().real.argmax()
    state: Array = density_matrix[:, pivot] / np.sqrt(density_matrix[pivot, pivot].real)
    tolerance = max(1e-11, 10 * float(np.finfo(density_matrix.dtype).eps))
    if not np.linalg.norm(density_matrix - np.outer(state, state.conj())) <= tolerance:
        purity = np.vdot(density_matrix, density_matrix).real
        raise InputError(
            f"the density matrix is mixed, with purity {purity:.12g}, "
            "and these measures are defined for pure states"
        )
    return state
