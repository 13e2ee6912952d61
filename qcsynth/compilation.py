"""The one place where qcsynth's numerical kernels are handed to numba.

Rules for a kernel:

- Multiply complex numbers with :func:`multiply_complex`, or in real arithmetic. From Python 3.14
  numba's ``*`` has a branch for infinities, which prevents vectorisation unless the first function
  in the process to use it had ``fastmath``. This includes a real number times a complex one.
- Leave ``fastmath`` off in a kernel that steers a seeded search. With it, the rounding depends on
  whether the kernel was just compiled or was loaded from the cache.
- Write loops over elements. Array expressions and slice assignments take seconds to compile.
"""

import hashlib
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

NOTICE_DELAY_SECONDS = 1.0

_is_interpreting = ContextVar("is_interpreting", default=False)


def compile_kernel[**P, T](
    *, fastmath: bool = False, interpret_if: Callable[..., bool] | None = None
) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Return a decorator that compiles a function on first use and caches the machine code.

    The kernel releases the global interpreter lock, takes positional arguments, and can be called
    from Python or from another kernel. Division by zero follows NumPy and raises no exception.

    Args:
        fastmath: Whether the compiler may reorder and fuse floating-point operations.
        interpret_if: A predicate on the kernel's arguments. If it is true for the kernel's first
            call in a process, that call runs as plain Python, so that a single small input does
            not wait for numba. Both forms must give identical results, which excludes
            ``fastmath`` and BLAS in the kernel and in its callees.

    Returns:
        The decorator.
    """

    def create_kernel(function: Callable[P, T]) -> Callable[P, T]:
        kernel: Callable[..., T] = Kernel(function, fastmath, interpret_if)
        return update_wrapper(kernel, function)

    return create_kernel


class Kernel:
    """A function that imports numba, and is compiled, only when it is needed."""

    def __init__(
        self, function: Callable[..., Any], fastmath: bool, interpret_if: Callable[..., bool] | None
    ) -> None:
        self.function = function
        self._fastmath = fastmath
        self._interpret_if = interpret_if
        self._implementation: Callable[..., Any] = self._select_implementation

    def __call__(self, *arguments: Any) -> Any:
        return self._implementation(*arguments)

    def _select_implementation(self, *arguments: Any) -> Any:
        """Run a call that precedes compilation, in the interpreter if that is allowed."""
        if _is_interpreting.get():
            return self.function(*arguments)
        interpret_if, self._interpret_if = self._interpret_if, None
        if interpret_if is not None and interpret_if(*arguments):
            # Integers wrap around silently in compiled code.
            with _is_interpreting.set(True), np.errstate(over="ignore"):
                return self.function(*arguments)
        self._implementation = self.dispatcher
        return self._implementation(*arguments)

    @cached_property
    def dispatcher(self) -> Any:
        """numba's form of the function, with a disk cache if any cache directory is writable."""
        numba = _import_numba()
        # numba names cache files after __qualname__, and checks only the function's own file.
        digest = hashlib.sha256(repr(sorted(set(_list_dependencies(self)))).encode()).hexdigest()
        self.function.__qualname__ = f"{self.function.__name__}_{digest[:8]}"
        # If fastmath were left unset, a callee would inherit it from its first caller.
        options = {"fastmath": self._fastmath, "error_model": "numpy", "no_cfunc_wrapper": True}
        dispatcher = numba.njit(nogil=True, **options)(self.function)
        if not numba.config.DISABLE_JIT:
            with suppress(RuntimeError):  # No cache directory is writable.
                dispatcher.enable_caching()
            # By default numba compiles a callee again for each integer literal that it is given.
            get_call_template = dispatcher.get_call_template
            dispatcher.get_call_template = lambda argument_types, keywords: get_call_template(
                tuple(map(numba.types.unliteral, argument_types)), keywords
            )
        return dispatcher

    @property
    def _numba_type_(self) -> Any:
        """The type by which numba resolves a call from another kernel."""
        return _import_numba().typeof(self.dispatcher)


def _list_dependencies(kernel: Kernel) -> Iterator[str]:
    """Yield the constants that ``kernel`` uses, and a digest of each callee's source file."""
    names = kernel.function.__code__.co_names
    values = [kernel.function.__globals__.get(name) for name in names]
    modules = [value for value in values if isinstance(value, ModuleType)]
    values += [vars(module).get(name) for module in modules for name in names]
    for value in values:
        if isinstance(value, int | float):
            yield repr(value)
        elif isinstance(value, Kernel) and value is not kernel:
            yield _hash_file(value.function.__code__.co_filename)
            yield from _list_dependencies(value)


@cache
def _hash_file(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _import_numba() -> Any:
    """Import numba, and register the notice of a long compilation with it."""
    # Threads wait for each other on the package, whereas importing a submodule first can leave
    # one of them with a partly initialised numba.
    import numba
    from numba.core import event

    _register_compilation_notice(event)
    return numba


@cache
def _register_compilation_notice(event: Any) -> None:
    """Report on standard error, once, when compiling kernels has taken a noticeable time."""
    start_times: list[float] = []  # One for each of our kernels that is being compiled.
    elapsed_seconds, is_reported = 0.0, False

    def handle_event(compilation: Any) -> None:
        nonlocal elapsed_seconds, is_reported
        now = time.monotonic()
        if start_times:
            elapsed_seconds += now - start_times[0]
            start_times[0] = now
        function = compilation.data["dispatcher"].py_func
        if str(function.__module__).startswith("qcsynth."):
            if compilation.is_start:
                start_times.append(now)
            else:
                start_times.pop()
        if elapsed_seconds > NOTICE_DELAY_SECONDS and not is_reported and sys.__stderr__:
            is_reported = True
            print(
                "qcsynth: waiting for numba to compile numerical kernels on their first use",
                file=sys.__stderr__,
                flush=True,
            )

    methods = {"on_start": staticmethod(handle_event), "on_end": staticmethod(handle_event)}
    event.register("numba:compile", type("CompilationListener", (event.Listener,), methods)())


@compile_kernel()
def multiply_complex(left: complex, right: complex) -> complex:
    """Multiply two finite numbers in real arithmetic.

    Args:
        left: A real or complex number.
        right: A real or complex number.

    Returns:
        The product, as a complex number.
    """
    return complex(
        left.real * right.real - left.imag * right.imag,
        left.real * right.imag + left.imag * right.real,
    )
