"""The states and coupling maps on which `prepare` is measured.

Qubit 0 is the most significant bit of an amplitude's index.
"""

from collections.abc import Iterable
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from qiskit.quantum_info import SparsePauliOp

# BQSKit's benchmark imports this module in an environment that may not have qcsynth.
Array = NDArray[Any]
Edge = tuple[int, int]

FIVE_QUBIT_CODE = "XZZXI IXZZX XIXZZ ZXIXZ"
# Together these states use every kernel that a benchmark state needs.
WARM_UP_STATES = ("W 3", "graph 4", "graph 6", "five-qubit zero", "Steane zero")


class BenchmarkState(NamedTuple):
    """A normalised state vector, with its family and its name in the tables."""

    family: str
    name: str
    vector: Array

    @property
    def qubit_count(self) -> int:
        """The number of qubits."""
        return len(self.vector).bit_length() - 1


def build_maps(qubit_count: int) -> dict[str, list[Edge]]:
    """Return the edges of each map that has exactly `qubit_count` qubits."""
    return {
        "all pairs": list(combinations(range(qubit_count), 2)),
        "line": list(pairwise(range(qubit_count))),
    }


def build_dicke_state(qubit_count: int, weight: int) -> Array:
    """Return the unnormalised sum of the bit strings with `weight` ones."""
    return np.asarray(np.bitwise_count(np.arange(2**qubit_count)) == weight, float)


def build_graph_state(qubit_count: int, edges: Iterable[Edge]) -> Array:
    """Return the unnormalised graph state with these edges."""
    bits = np.indices([2] * qubit_count).reshape(qubit_count, -1)
    return np.asarray((-1.0) ** sum(bits[a] * bits[b] for a, b in edges))


def draw_graph_state(qubit_count: int, seed: int) -> Array:
    """Return the state of a random Hamiltonian path, plus each edge with probability 0.4."""
    rng = np.random.default_rng(seed)
    path = rng.permutation(qubit_count).tolist()
    edges = {pair for pair in combinations(range(qubit_count), 2) if rng.random() < 0.4}
    return build_graph_state(qubit_count, edges | {(min(p), max(p)) for p in pairwise(path)})


def build_codeword(checks: str, ones_amplitude: complex = 0) -> Array:
    """Project |0...0> + ones_amplitude |1...1> onto the space that the Pauli `checks` fix."""
    state = np.zeros(2 ** len(checks.split()[0]), complex)
    state[0], state[-1] = 1, ones_amplitude
    for check in checks.split():
        state += SparsePauliOp(check).to_matrix() @ state
    return state


def compute_ground_state(qubit_count: int, **coefficients: float) -> Array:
    """Return the ground state of an open chain with these Pauli terms on every site or bond."""
    terms = [
        (paulis, range(start, start + len(paulis)), coefficient)
        for paulis, coefficient in coefficients.items()
        for start in range(qubit_count + 1 - len(paulis))
    ]
    hamiltonian = SparsePauliOp.from_sparse_list(terms, qubit_count).to_matrix()
    return np.linalg.eigh(hamiltonian)[1][:, 0]


def draw_haar_state(qubit_count: int, seed: int) -> Array:
    """Return an unnormalised, uniformly random state."""
    parts = np.random.default_rng(seed).normal(size=(2**qubit_count, 2))
    return parts.view(complex).ravel()


def build_grid(qubit_count: int) -> Array:
    """Return the midpoints of 2^qubit_count equal intervals of [0, 1]."""
    return np.asarray((np.arange(2**qubit_count) + 0.5) / 2**qubit_count)


def list_benchmark_states() -> list[BenchmarkState]:
    """Return the 35 states, smallest first."""
    dicke_sizes = [(4, 2), (5, 2), (6, 3), (7, 2), (8, 4)]
    random_states = {
        f"random {n}{suffix}": draw_haar_state(n, 10 * n + index)
        for n in (3, 4, 5)
        for index, suffix in enumerate("ab")
    }
    families = {
        "W": {f"W {n}": build_dicke_state(n, 1) for n in (3, 4, 6, 8)},
        "graph": {
            "ring 5": build_graph_state(5, [(q, (q + 1) % 5) for q in range(5)]),
            **{f"graph {n}": draw_graph_state(n, n) for n in (4, 6, 7, 8)},
        },
        "Dicke": {f"Dicke({n},{k})": build_dicke_state(n, k) for n, k in dicke_sizes},
        "code": {
            "five-qubit zero": build_codeword(FIVE_QUBIT_CODE),
            "five-qubit magic": build_codeword(FIVE_QUBIT_CODE, np.exp(0.25j * np.pi)),
            "Steane zero": build_codeword("IIIXXXX IXXIIXX XIXIXIX"),
            "Reed-Muller 8": build_codeword("XXXXXXXX IIIIXXXX IIXXIIXX IXIXIXIX"),
        },
        "ground": {
            **{f"Ising {n}": compute_ground_state(n, ZZ=-1, X=-1) for n in (3, 4, 5, 7)},
            **{f"Heisenberg {n}": compute_ground_state(n, XX=1, YY=1, ZZ=1) for n in (4, 6)},
        },
        "amplitudes": {
            "ramp 3": build_grid(3),
            "log-normal 4": np.exp(-(np.log(4 * build_grid(4)) ** 2)) / np.sqrt(build_grid(4)),
            "Gaussian 5": np.exp(-(((build_grid(5) - 0.5) / 0.3) ** 2)),
            "sine 6": np.sin(np.pi * build_grid(6)),
        },
        "random": random_states | {"random 6": draw_haar_state(6, 60)},
    }
    states = [
        BenchmarkState(family, name, vector / np.linalg.norm(vector))
        for family, vectors in families.items()
        for name, vector in vectors.items()
    ]
    return sorted(states, key=lambda state: state.qubit_count)
