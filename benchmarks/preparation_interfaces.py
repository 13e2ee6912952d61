"""Time the stabilizer and wide methods of `prepare` through Python and the command line.

Times are wall-clock seconds, with numba's kernels already compiled. Each case has a new process.
The Python time is one call after the kernels are loaded, and the command's time includes starting
Python. The peak memory is the resident size of the Python process, as Linux reports it.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import quimb.tensor as qtn
from saving import Row, save_results
from stabilizer_targets import build_code_state
from timing import call_in_environment, time_call
from wide_states_targets import build_dicke_state, build_ising_state, build_wave_packet

from qcsynth import prepare


class Case(NamedTuple):
    """A target, and the options that both interfaces receive."""

    name: str
    target: Any
    options: dict[str, Any]


def generate_cases() -> Iterator[Case]:
    """Yield a small and a large input for each method, and the largest documented inputs."""
    for name, code in [("Steane code", "steane-7-1-3"), ("bicycle code", "bicycle-144-12-12")]:
        state = build_code_state(code)
        yield Case(f"{name}, {state.qubit_count} qubits", list(map(str, state.to_stim())), {})
    on_line = {"coupling": "line", "fidelity": 0.99}
    yield Case("wave packet, 10 qubits", build_wave_packet(10), on_line)
    yield Case("wave packet, 22 qubits", build_wave_packet(22), on_line)
    yield Case("exact W, 50 qubits", build_dicke_state(1, 50), {"coupling": "line"})
    yield Case("Ising, g = 1.5, 100 qubits", build_ising_state(1.5, 100), on_line)
    on_heavy_hex = on_line | {"coupling": "heavy-hex:9", "layout": "auto"}
    network = qtn.MPS_rand_state(100, 2, dtype=complex, seed=0)
    yield Case("complex rank 2, 100 qubits, heavy-hex", network, on_heavy_hex)


def write_target(target: Any) -> Path | None:
    """Write ``target`` to the working directory, unless it is an MPS, which has no file format."""
    if isinstance(target, np.ndarray):
        np.save(path := Path("target.npy"), target)
    elif isinstance(target, dict):
        (path := Path("target.json")).write_text(json.dumps(target))
    elif isinstance(target, list):
        (path := Path("target.txt")).write_text("\n".join(target))
    else:
        return None
    return path


def measure_python(target: Any, options: dict[str, Any]) -> Row:
    """Time one call, after a short call that loads the kernels, and report the peak memory."""
    prepare(build_wave_packet(11), "line", 0.99, effort=0.05, progress=False)
    prepare(build_code_state("steane-7-1-3"), progress=False)
    seconds, circuit = time_call(partial(prepare, target, progress=False, **options))
    return {"cnots": circuit.cnots, "python_seconds": seconds, "peak_mb": read_peak_megabytes()}


def read_peak_megabytes() -> float:
    """Return this process's peak resident size. getrusage would include that of its parent."""
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6


def time_command(path: Path, options: dict[str, Any], expected_cnots: int) -> float:
    """Return the seconds of `qcsynth prepare`, which must find as many CNOTs as Python did."""
    flags = [f"--{name}={value}" for name, value in options.items()]
    command = [sys.executable, "-m", "qcsynth", "prepare", str(path), "--json", *flags]
    seconds, output = time_call(partial(subprocess.check_output, command, stderr=subprocess.PIPE))
    assert json.loads(output)["cnots"] == expected_cnots
    return seconds


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        for name, target, options in generate_cases():
            row = {"target": name} | call_in_environment(
                sys.executable, "preparation_interfaces:measure_python", target, options
            )
            if path := write_target(target):
                row["command_seconds"] = time_command(path, options, row["cnots"])
            print(row, flush=True)
            rows.append(row)
    save_results("preparation_interfaces", rows)


if __name__ == "__main__":
    main()
