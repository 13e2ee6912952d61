"""Run the package as it is in the working tree, or as it was in an earlier commit."""

import compileall
import io
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent


def export_commit(commit: str, directory: Path) -> Path:
    """Write the package of ``commit`` into ``directory``, and return that directory."""
    archive = subprocess.check_output(["git", "-C", REPOSITORY, "archive", commit, "qcsynth"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(directory)
    return directory


def create_environment(checkout: Path, cache_directory: Path) -> dict[str, str]:
    """Return the variables under which Python imports ``checkout`` and numba uses this cache.

    The checkout is first compiled to bytecode, as an installed package would be.
    """
    compileall.compile_dir(checkout / "qcsynth", quiet=1)
    return os.environ | {"PYTHONPATH": str(checkout), "NUMBA_CACHE_DIR": str(cache_directory)}


@contextmanager
def start_workers(script_name: str, commit: str) -> Iterator[list[subprocess.Popen[str]]]:
    """Run a script from this directory on ``commit`` and on the working tree, in that order.

    Each process has an empty working directory and an empty numba cache of its own.
    """
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        workers = []
        for checkout in (export_commit(commit, root / "checkout"), REPOSITORY):
            directory = Path(tempfile.mkdtemp(dir=root))
            worker = subprocess.Popen(
                [sys.executable, Path(__file__).resolve().with_name(script_name)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                cwd=directory,
                env=create_environment(checkout, directory / "cache"),
            )
            workers.append(stack.enter_context(worker))
        yield workers


def request_reply(worker: subprocess.Popen[str], request: str) -> str:
    """Send one line to ``worker``, and return the line that it prints."""
    assert worker.stdin and worker.stdout
    print(request, file=worker.stdin, flush=True)
    return worker.stdout.readline()
