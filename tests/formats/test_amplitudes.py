"""Sparse states, matrix product states and amplitude files, in the measures and in `analyze`."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
import quimb.tensor as qtn
import stim
from scipy import sparse

from qcsynth import (
    InputError,
    TooLargeError,
    analyze,
    load,
    meyer_wallach,
    qubit_entanglement,
    scott,
    state_vector,
)
from qcsynth.cli import main
from qcsynth.formats import amplitudes, sparse_states

REAL = np.array([0.6, 0, -0.8, 0])
COMPLEX = np.array([0.6, 0, -0.8j, 0])


def make_w_state(qubit_count):
    return {f"{1 << qubit:0{qubit_count}b}": qubit_count**-0.5 for qubit in range(qubit_count)}


def draw_sparse_state(qubit_count, term_count):
    rng = np.random.default_rng(0)
    # Each term is one flip from the previous one, so that reduced states have coherences.
    indices = np.unique(np.bitwise_xor.accumulate(1 << rng.integers(qubit_count, size=term_count)))
    vector = np.zeros(2**qubit_count, complex)
    vector[indices] = rng.normal(size=(len(indices), 2)) @ [1, 1j]
    vector /= np.linalg.norm(vector)
    return vector, {f"{index:0{qubit_count}b}": vector[index] for index in indices}


def multiply_states(qubit_count, *factors):
    """Return the dict of a product of (qubits, dict) pairs. Other qubits are 0."""
    product = {}
    for terms in itertools.product(*(state.items() for _, state in factors)):
        bits = {
            q: bit for (qubits, _), (key, _) in zip(factors, terms) for q, bit in zip(qubits, key)
        }
        key = "".join(bits.get(qubit, "0") for qubit in range(qubit_count))
        product[key] = np.prod([value for _, value in terms])
    return product


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.6\n0\n-0.8\n0\n", REAL),
        ("\ufeff# a comment\r\n0.6\r\n0\r\n\u22120.8\r\n0\r\n\r\n", REAL),
        ("0.6, 0, -0.8, 0", REAL),
        ("0.6 0 -0.8 0", REAL),
        ("amplitude\n0.6\n0\n-0.8\n0", REAL),
        ("0.6\n0\n0 - 0.8i\n0", COMPLEX),
        ("real,imag\n0.6,0\n0,0\n0,-0.8\n0,0", COMPLEX),
        ("sep=;\nRe;Im\n0,6;0\n0;0\n0;-0,8\n0;0", COMPLEX),
        ("index\treal\timag\n0\t0.6\t0\n1\t0\t0\n2\t0\t-0.8\n3\t0\t0", COMPLEX),
        ('bitstring,amplitude\n"00",0.6\n"10",-0.8', REAL),
        ("|00> 0.6 0\n|10> 0 -0.8", COMPLEX),
        ("bitstring,amplitude\n10,1", [0, 0, 1, 0]),
        ("0 0\n1 0", [0, 1]),
        ("0 0.6\n1 0.8", [0.6, 0.8]),
        ("1 0\n0 0\n0 0\n0 0", [1, 0, 0, 0]),
        ("0\n1\n0\n0", [0, 1, 0, 0]),
        ("0 1\n0 0", [1j, 0]),
        ("[0.6, 0, -8e-1, 0]", REAL),
        ("[[0.6, 0], [0, 0], [0, -0.8], [0, 0]]", COMPLEX),
        ('{"amplitudes": ["0.6", "0", "-0.8j", "0"]}', COMPLEX),
        ('{"00": 0.6, "10": {"real": 0, "imag": -0.8}}', COMPLEX),
        ('{"name": "# 1", "note": "a // b", "amplitudes": [0.6, 0, -0.8, 0]}', REAL),
        ("# A comment\n[0.6, 0,\n  // Another\n-0.8, 0]", REAL),
        ('```json\n{"00": 0.6, "10": -0.8}\n```\n', REAL),
        ("```\n0.6\n0\n-0.8\n0\n```", REAL),
    ],
)
def test_amplitude_text_gives_its_vector(tmp_path, text, expected):
    (path := tmp_path / "state.txt").write_bytes(text.encode())
    assert state_vector(path) == pytest.approx(expected)


@pytest.mark.parametrize("vector", [REAL, COMPLEX])
def test_files_of_numpy_and_pandas_give_their_vector(tmp_path, vector):
    np.save(tmp_path / "state.npy", vector)
    np.savetxt(tmp_path / "state.txt", vector)
    np.savetxt(tmp_path / "row.csv", vector[None], delimiter=",")
    pd.Series(vector).to_csv(tmp_path / "series.csv")
    pd.DataFrame({"real": vector.real, "imag": vector.imag}).to_csv(tmp_path / "frame.csv")
    for path in tmp_path.iterdir():
        assert state_vector(str(path)) == pytest.approx(vector), path.name


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n1\n", "norm 1, not 1.41"),
        ("1\n0\n0\n", "2, 4, 8"),
        ("nan\n0\n", "an amplitude is NaN"),
        ("0\n0\n", "must be nonzero"),
        ("bitstring,real,imag,note\n00,0.6,0,a\n11,0.8,0,b", "'00 0.6 0 a' has 4 entries"),
        ("0.6\n0\nO.8\n0\n", "'O.8' is not an amplitude"),
        ("0.6 0\n0\n0.8 0\n0 0", "same columns"),
        ("magnitude,phase\n0.6,0\n0.8,0.1", "real and imag"),
        ("00,0.6\n00,0.8", "twice"),
        ("1,0.6\n10,0.8", "leading zeros"),
        ('{"00": 0.6, "00": 0.8}', "twice"),
        ('{"00": null}', "not an amplitude"),
        ('{"amplitudes": [1, 0], "bit_order": "little"}', "'bit_order' is unknown"),
        ("[0.6, 0.8", "not valid JSON"),
        ("H 0\nCNOT 0 1", "load"),
    ],
)
def test_malformed_amplitude_text_is_refused(tmp_path, text, message):
    (path := tmp_path / "state.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        meyer_wallach(path)


def test_indented_gate_list_is_not_read_as_amplitudes(tmp_path):
    gates = "".join(f"(\n'CNOT',\n{qubit},\n{qubit + 1},\n),\n" for qubit in range(9))
    (path := tmp_path / "gates.txt").write_text(f"[{gates}]")
    assert load(path, 10).cnots == 9


def test_npy_file_must_hold_plain_numbers(tmp_path):
    path = tmp_path / "state.npy"
    np.save(path, np.array([1, None]))
    with pytest.raises(InputError, match="Python objects"):
        meyer_wallach(path)
    np.save(path, REAL)
    with pytest.raises(InputError, match="holds amplitudes"):
        load(path)
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(InputError, match="damaged"):
        meyer_wallach(path)


def test_limits_refuse_large_states(tmp_path, monkeypatch):
    monkeypatch.setattr(amplitudes, "MAX_TEXT_AMPLITUDES", 4)
    monkeypatch.setattr(sparse_states, "MAX_BOND_DIMENSION", 4)
    np.savetxt(tmp_path / "state.txt", np.full(256, 1 / 16))
    with pytest.raises(TooLargeError, match="numpy.save"):
        meyer_wallach(tmp_path / "state.txt")
    with pytest.raises(TooLargeError, match="Schmidt rank"):
        analyze(draw_sparse_state(17, 60)[1])
    with pytest.raises(TooLargeError, match="50 qubits"):
        state_vector(make_w_state(50))


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({}, "norm"),
        ({0: 1}, "bitstrings"),
        ({"0a": 1}, "bitstrings"),
        ({"00": "1"}, "must be a number"),
        ({"00": 512, "11": 512}, "norm"),
        (sparse.eye_array(2), "one row or column"),
        (qtn.MPS_rand_state(4, 2, phys_dim=3), "size 2"),
        (2 * qtn.MPS_w_state(20), "norm 1, not 2"),
    ],
)
def test_invalid_state_is_refused(state, message):
    with pytest.raises(InputError, match=message):
        meyer_wallach(state)


@pytest.mark.parametrize("qubit_count", [4, 17])
def test_every_form_of_a_state_has_the_measures_of_its_vector(qubit_count):
    vector, mapping = draw_sparse_state(qubit_count, 30)
    network = qtn.MatrixProductState.from_dense(vector)
    expected, expected_scott = qubit_entanglement(vector), scott(vector, 2)
    for state in (mapping, sparse.csr_matrix(vector), sparse.coo_array(vector), network):
        assert state_vector(state) == pytest.approx(vector, abs=1e-9)
        assert qubit_entanglement(state) == pytest.approx(expected)
        assert scott(state, 2) == pytest.approx(expected_scott)
    for state in (vector, mapping, sparse.csc_array(vector[:, None])):
        assert qubit_entanglement(state, bit_order="little") == pytest.approx(expected[::-1])
    assert qubit_entanglement(network, bit_order="little") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("site_count", "is_cyclic"), [(1, False), (2, False), (5, True), (5, False)]
)
def test_matrix_product_state_keeps_its_amplitudes(site_count, is_cyclic):
    network = qtn.MPS_rand_state(site_count, 3, dtype=complex, cyclic=is_cyclic, seed=0)
    network.equalize_norms_(1.0)  # This moves a factor to the network's exponent.
    assert state_vector(network) == pytest.approx(np.ravel(network.to_dense()))


def test_wide_w_state_has_its_known_entanglement():
    row = sparse.coo_array((np.full(50, 50**-0.5), (2 ** np.arange(50),)), shape=(2**50,))
    assert meyer_wallach(row) == pytest.approx(4 * 49 / 50**2)
    for state in (make_w_state(120), qtn.MPS_w_state(120)):
        assert meyer_wallach(state) == pytest.approx(4 * 119 / 120**2)


def test_analyze_finds_interleaved_factors_of_a_wide_state():
    ghz = {"0" * 18: 0.5**0.5, "1" * 18: -(0.5**0.5)}
    pair = {"01": 0.6, "10": 0.8j}
    factors = [(range(0, 40, 2), make_w_state(20)), (range(1, 37, 2), ghz), ([37, 41], pair)]
    actual = [(f.qubits, f.kind) for f in analyze(multiply_states(42, *factors)).factors]
    assert actual == [
        (list(range(0, 40, 2)), "non-stabilizer"),
        (list(range(1, 37, 2)), "ghz"),
        ([37, 41], "non-stabilizer"),
        ([39], "single"),
        ([40], "single"),
    ]


def test_analyze_finds_the_signed_generators_of_a_wide_stabilizer_state():
    network, simulator = qtn.CircuitMPS(24), stim.TableauSimulator()
    gates = [("H", q) for q in range(24)] + [("CZ", q, q + 1) for q in range(23)]
    for name, *qubits in [*gates, ("S", 3), ("X", 7), ("H", 9), ("S", 9)]:
        network.apply_gate(name, *qubits)
        getattr(simulator, name.lower())(*qubits)
    generators = analyze(network.psi).generators
    assert [simulator.peek_observable_expectation(stim.PauliString(g)) for g in generators] == [
        1
    ] * 24
    network.apply_gate("RZ", 1e-3, 12)
    assert not analyze(network.psi).stabilizer


def test_commands_read_amplitudes(tmp_path, capsys):
    (path := tmp_path / "state.json").write_text('{"000": 0.6, "110": 0.8}')
    assert main(["score", str(path), "--json", "--bit-order", "little"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["per_qubit"] == pytest.approx([0, 0.9216, 0.9216])
    assert (result["qubits"], result["gates"]) == (3, None)
    assert main(["analyze", str(path)]) == 0
    assert "Other(0,1)" in capsys.readouterr().out
    for options in (["--qubits", "4"], ["--objective", "noisy"], ["--degrees"]):
        assert main(["score", str(path), *options]) == 2
        assert options[0] in capsys.readouterr().err
