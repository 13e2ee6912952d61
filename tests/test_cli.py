import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import BELL, TRUNCATING_STRATEGY_SOURCE

from qcsynth import Circuit, load, loads, read_run, state_vector


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        ("[('H', 5)]", ["score", "c.txt", "--qubits", 2], "out of range"),
        ("[('CNOT', 1, 1)]", ["score", "c.txt"], "two different"),
        ("[('RY', inf, 0)]", ["analyze", "c.txt"], "finite"),
        ("[('H', 0), ('CN", ["score", "c.txt"], "line 1"),
        ("", ["score", "missing.txt"], "No such file"),
        ("", ["run", "--model", "gpt"], "unknown model"),
        ("", ["run", "--model", "local:not a model"], "unknown model"),
        ("", ["run", "--model", "openai:gpt-5.2"], "OPENAI_API_KEY"),
        ("", ["run", "--angles", "a,b"], "--angles"),
        ("", ["run", "--out", "a.jsonl", "--save", "a.jsonl"], "overwrite a journal"),
        ("notes", ["run", "--strategy", "random", "--out", "c.txt"], "not a qcsynth journal"),
        ("", ["report", "."], "no journals"),
        (" ", ["run", "--prompt", "c.txt"], "is empty"),
    ],
)
def test_bad_input_gets_one_line(cli, text, arguments, cause):
    Path("c.txt").write_text(text)
    code, out, err = cli(*arguments)
    assert (code, out, err.count("\n")) == (2, "", 1) and cause in err


def test_score_and_analyze(cli):
    Path("bell.txt").write_text(str(BELL))
    code, out, err = cli("score", "bell.txt", "--json")
    assert code == 0 and "2 qubits were assumed" in err
    assert json.loads(out) == {"qubits": 2, "gates": 2, "score": 1, "per_qubit": [1, 1]}
    found = json.loads(cli("analyze", "bell.txt", "--qubits", 3, "--json", "--figure", "a.png")[1])
    assert found["stabilizer"] and Path("a.png").exists()
    assert found["factors"] == [
        {"qubits": [0, 1], "kind": "bell"},
        {"qubits": [2], "kind": "single"},
    ]


def test_qasm_files_gates_are_counted_as_written(cli):
    Path("c.qasm").write_text(
        'OPENQASM 2.0; include "qelib1.inc"; qreg q[3]; h q; ccx q[0],q[1],q[2];'
    )
    assert json.loads(cli("score", "c.qasm", "--json")[1])["gates"] == 4


@pytest.mark.parametrize("saved", ["best.qasm", "best.json"])
def test_run_saves_scores_verifies_and_reports(cli, saved):
    command = ["run", "--strategy", "anneal", "--qubits", 9, "--gates", 8, "--json"]
    result = json.loads(cli(*command, "--save", saved)[1])
    assert result["steps"] == 45 and result["stop_reason"] == "budget"
    assert json.loads(cli(*command)[1]) == result
    scored = json.loads(cli("score", saved, "--json")[1])
    assert (scored["qubits"], scored["score"]) == (9, pytest.approx(result["best_score"]))
    onward = json.loads(cli("run", "--strategy", "hill-climb", "--start", saved, "--json")[1])
    assert onward["start_score"] == pytest.approx(result["best_score"])
    assert cli("verify", "qcsynth-runs")[:2] == (0, "2 journals, 90 steps, 0 differences\n")
    assert "anneal" in cli("report", "qcsynth-runs", "--figure", "runs.png")[1]
    journal = Path(result["journal"])
    journal.write_text(journal.read_text().replace('"score":0', '"score":1', 1))
    assert cli("verify", journal)[0] == 1


@pytest.mark.parametrize("strategy", ["window", "paper"])
def test_both_strategies_work_without_a_grammar(cli, server, strategy):
    options = ["--model", "openai:m", "--base-url", server.url, "--param", "top_p=.5"]
    code, out, err = cli("run", "--strategy", strategy, "--budget", 4, *options)
    assert code == 0 and "0 invalid" in out and "steps    4" in out
    assert server.bodies[0]["top_p"] == 0.5


def test_help_imports_nothing_heavy():
    code = "import sys, qcsynth.cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_users_strategy_runs_and_is_reported_beside_baselines(cli):
    Path("cut.py").write_text(TRUNCATING_STRATEGY_SOURCE)
    for seed in range(3):
        assert cli("run", "--strategy", "cut:Cut", "--option", "keep=30", "--seed", seed)[0] == 0
    tables = json.loads(cli("report", "qcsynth-runs", "--rivals", "--json")[1])
    assert tables["arms"]["Cut"]["runs"] == tables["paired"]["rival: greedy"]["pairs"] == 3
    assert tables["paired"]["rival: greedy"]["difference"] > 0.5 and len(tables["paired"]) == 5
    assert "difference from Cut" in cli("report", "qcsynth-runs", "--rivals", "anneal")[1]


@pytest.mark.parametrize("name", ["budget", "gates"])
def test_option_is_never_taken_for_a_setting(cli, name):
    Path("cut.py").write_text(TRUNCATING_STRATEGY_SOURCE)
    code, _, error = cli("run", "--strategy", "cut:Cut", "--option", f"{name}=5")
    assert code == 2 and f"{name} is a setting of the run" in error


def test_saved_angles_are_not_converted_twice(cli):
    out = cli(
        "run",
        "--strategy",
        "anneal",
        "--angles",
        "30,80",
        "--degrees",
        "--save",
        "d.json",
        "--json",
    )[1]
    for file in ("d.json", json.loads(out)["journal"]):
        assert cli("score", file, "--degrees")[0] == 2
        scored = json.loads(cli("score", file, "--json")[1])["score"]
        assert scored == pytest.approx(json.loads(out)["best_score"])
    onward = ["run", "--strategy", "anneal", "--angles", "30,80", "--degrees", "--start", "d.json"]
    assert json.loads(cli(*onward, "--json")[1])["start_score"] == pytest.approx(scored)


@pytest.mark.parametrize("saved", ["short.qasm", "short.json"])
def test_prepare_shortens_a_circuit_onto_a_map(cli, saved):
    long = Circuit.random(3, 60, 1)
    Path("long.qasm").write_text(long.to_qasm())
    code, out, _ = cli("prepare", "long.qasm", "--coupling", "line", "--save", saved, "--json")
    result, short = json.loads(out), load(saved)
    assert code == 0 and result["cnots"] == short.cnots <= 3 and loads(out) == short
    overlap = abs(state_vector(long).conj() @ state_vector(short)) ** 2
    assert 1 - 1e-9 < overlap == pytest.approx(result["fidelity"])
    assert all(abs(gate[1] - gate[2]) == 1 for gate in short.gates if gate[0] == "CNOT")
    assert cli("prepare", "long.qasm", "--fidelity", 2)[0] == 2


@pytest.mark.parametrize(
    ("strategy", "length", "gates"), [("window", 4, 35), ("window", 40, 40), ("anneal", 4, 4)]
)
def test_start_sets_the_qubits_and_where_needed_the_gates(cli, strategy, length, gates):
    Path("start.qasm").write_text(Circuit.random(5, length).to_qasm())
    options = [
        "--strategy",
        strategy,
        "--budget",
        1,
        *["--proposer", "random"] * (strategy == "window"),
    ]
    assert cli("run", "--start", "start.qasm", "--out", "a.jsonl", *options)[0] == 0
    assert (
        cli("run", "--start", "a.jsonl", "--out", "b.jsonl", "--gates", 50, "--strategy", "greedy")[
            0
        ]
        == 0
    )
    first, second = read_run("a.jsonl"), read_run("b.jsonl")
    assert (first.task.qubits, first.task.gates, second.task.gates) == (5, gates, 50)
    assert second.start == first.circuit
