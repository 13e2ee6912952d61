"""The behaviour of compile_kernel: caching, interpretation, and the notice of a long wait."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from numba.core import caching
from support import ANGLES, ROOT

from qcsynth import Circuit, compilation
from qcsynth.compilation import compile_kernel
from qcsynth.entanglement.engines import ensemble, fusion, light_cone
from qcsynth.formats.matrix_product import MatrixProduct
from qcsynth.preparation.dense.fitting import draw_random_axes, fit
from qcsynth.preparation.mps.contraction import Contraction
from qcsynth.preparation.mps.kernels import PROJECTION
from qcsynth.preparation.mps.staircase import Staircase
from qcsynth.program import from_circuit


def run_python(source, directory):
    variables = {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": str(directory / "cache")}
    command = [sys.executable, "-B", "-c", source]
    return subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=True
    )


def interpret_kernels(monkeypatch):
    monkeypatch.setattr(
        compilation.Kernel, "__call__", lambda self, *values: self.function(*values)
    )


def double_value(value):
    return 2 * value


def test_kernel_runs_without_a_writable_cache_directory(monkeypatch):
    def refuse_directory(locator):
        raise PermissionError("read-only file system")

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse_directory)
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(double_value)
    kernel = compile_kernel()(double_value)
    assert kernel(21) == 42
    assert len(kernel.dispatcher.signatures) == 1


def test_cache_is_reused_until_a_callee_in_another_file_changes(tmp_path):
    header = "from qcsynth.compilation import compile_kernel\n@compile_kernel()\n"
    caller = f"import callee\n{header}def call():\n    return callee.get_value()\n"
    (tmp_path / "caller.py").write_text(caller)
    script = "from caller import call; print(call(), len(call.dispatcher.stats.cache_hits))"
    outputs = []
    for value in (1, 1, 2):
        (tmp_path / "callee.py").write_text(f"{header}def get_value():\n    return {value}\n")
        outputs.append(run_python(script, tmp_path).stdout.split())
    assert outputs == [["1", "0"], ["1", "1"], ["2", "0"]]


@pytest.mark.parametrize("repeat_count", [1, 9])
def test_first_small_score_does_not_import_numba(repeat_count, tmp_path):
    script = (
        "import sys; from qcsynth import Circuit, meyer_wallach\n"
        f"q = meyer_wallach(Circuit(2, [('H', 0)] * {repeat_count} + [('CNOT', 0, 1)]))\n"
        "print(round(q, 9), 'numba' in sys.modules)"
    )
    assert run_python(script, tmp_path).stdout.split() == ["1.0", "False"]


def test_first_calls_from_several_threads_import_numba_safely(tmp_path):
    script = (
        "from concurrent.futures import ThreadPoolExecutor; from importlib import import_module\n"
        "from qcsynth.compilation import multiply_complex\n"
        "with ThreadPoolExecutor(6) as pool:\n"
        "    engine = pool.submit(import_module, 'qcsynth.entanglement.engines.mps')\n"
        "    print(set(pool.map(multiply_complex, [1j] * 5, [1j] * 5)), bool(engine.result()))"
    )
    assert run_python(script, tmp_path).stdout.split() == ["{(-1+0j)}", "True"]


def test_long_compilation_is_reported_once_and_a_cached_one_is_not(tmp_path):
    script = (
        "from qcsynth import compilation\n"
        "compilation.NOTICE_DELAY_SECONDS = 0\n"
        "compilation.multiply_complex(1j, 1j), compilation.multiply_complex(1j, 2.0)"
    )
    assert run_python(script, tmp_path).stderr.count("compile numerical kernels") == 1
    assert run_python(script, tmp_path).stderr == ""


@pytest.mark.parametrize(
    "kernel",
    [light_cone.compute_program_purities, ensemble.compute_program_purities, fusion.fuse_gates],
)
def test_interpreted_and_compiled_results_are_identical(kernel, monkeypatch):
    programs = []
    for seed in range(10):
        gates = Circuit.random(6, 30, seed, angles=ANGLES).gates
        gates = [("RZ", *gate[1:]) if gate[0] == "RY" and gate[2] % 2 else gate for gate in gates]
        programs.append(from_circuit(Circuit(6, gates)))
    compiled = [kernel.dispatcher(*program) for program in programs]

    interpret_kernels(monkeypatch)
    with np.errstate(over="ignore"):
        interpreted = [kernel(*program) for program in programs]
    np.testing.assert_equal(interpreted, compiled)


def test_preparation_fits_do_not_depend_on_how_kernels_are_compiled(monkeypatch):
    rng = np.random.default_rng(0)
    vector = rng.normal(size=(16, 2)) @ [1, 1j]
    vector /= np.linalg.norm(vector)
    axes = draw_random_axes(rng, 10)
    staircase = Staircase(np.array([0, 1, PROJECTION] * 3 + [PROJECTION]), axes)
    contraction = Contraction(MatrixProduct.from_vector(vector), 2)

    def fit_with_both_methods():
        dense = fit(vector, [(0, 1), (1, 2), (2, 3)], axes, goal=1e-9)
        wide = contraction.fit_axes(contraction.whole_chain, staircase, min_gain=1e-3)
        return dense.axes, wide.staircase.axes

    compiled = fit_with_both_methods()
    interpret_kernels(monkeypatch)
    np.testing.assert_equal(fit_with_both_methods(), compiled)


def test_complex_product_has_no_branch_for_infinities():
    function = numba.njit(compilation.multiply_complex.function)
    assert function(1 + 2j, 3 - 1j) == (1 + 2j) * (3 - 1j)
    assert "fcmp" not in function.inspect_llvm(function.signatures[0])
