"""Open a file of gates or amplitudes, detect its format and pass it to that format's reader."""

import io
import os
import re
import warnings
from pathlib import Path
from typing import NamedTuple

from qcsynth.circuit import MAX_QUBITS, Circuit, get_gate_qubits, validate_qubit_count
from qcsynth.errors import InputError, TooLargeError, format_value
from qcsynth.formats.amplitudes import (
    Amplitudes,
    is_amplitude_text,
    is_npy,
    parse_amplitude_text,
    read_npy,
)
from qcsynth.formats.gate_list import parse_gate_list
from qcsynth.formats.gate_syntax import GateList
from qcsynth.formats.json_document import is_json_document, parse_json_document
from qcsynth.formats.python_code import MAX_CODE_CHARACTERS, NotCodeError
from qcsynth.formats.readers import ParsedProgram, is_program, is_qpy, read_program, read_qpy
from qcsynth.formats.spreadsheet import remove_separator_line
from qcsynth.formats.table import normalize_table
from qcsynth.formats.typography import normalize_text
from qcsynth.program import from_circuit, to_circuit

MAX_FILE_BYTES = 500_000_000
MAX_GATE_LIST_BYTES = 200_000_000  # At 4 bytes for the shortest gate, this is MAX_GATES gates.

_PROGRAM_SUFFIXES = (".qasm", ".qasm2", ".qasm3", ".qpy", ".stim")
# A reply that was pasted into a file keeps its code fences or answer tags.
_ANSWER_DELIMITER = re.compile(
    r"^ [ \t]*+ (?: ```\w*+ | </?python> ) | (?: ``` | </python> ) [ \t]*+ $",
    re.VERBOSE | re.MULTILINE,
)
_QUBIT_COUNT_COMMENT = re.compile(
    r"""
    ^ [ \t"]*+ (?: \# | // ) [ \t]*+ qubits [ \t]*+ [:=] [ \t]*+ (?P<count> \d{1,12} )
    [ \t",;]*+ $                          # A spreadsheet pads the line with empty cells.
    """,
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)
# The paper's data files have the circuit's score on their first line.
_SCORE_LINE = re.compile(r"\A-?\d(?:\.\d++)?(?:e-\d++)?[ \t]*+$", re.MULTILINE)


class AssumedQubitsWarning(UserWarning):
    """A file states no qubit count, so the count was inferred. Q depends on it."""


class ParsedCircuitFile(NamedTuple):
    """The contents of a circuit file.

    Attributes:
        circuit: The circuit.
        gate_count: The number of gates as the file writes them, before any decomposition.
        assumed: Whether the qubit count was inferred from the highest qubit in use.
    """

    circuit: Circuit
    gate_count: int
    assumed: bool = False

    def get_circuit(self) -> Circuit:
        """Return the circuit, with an ``AssumedQubitsWarning`` if its size was inferred."""
        if self.assumed:
            warnings.warn(
                f"no qubit count given, so {self.circuit.qubits} qubits were assumed; idle qubits "
                "lower Q, so pass --qubits (qubits= in Python) if the register is larger",
                AssumedQubitsWarning,
                stacklevel=3,
            )
        return self.circuit


def load(
    path: str | os.PathLike[str], qubits: int | None = None, *, degrees: bool = False
) -> Circuit:
    """Read a circuit from a gate list, or from an OpenQASM, QPY or Stim file.

    Args:
        path: The file. Text must be in UTF-8.
        qubits: The size of the register. The default is the size that the file states, which a
            gate list does with a ``# qubits: N`` line. If the file states none, as with
            OpenQASM on hardware qubits, the register ends at the highest qubit in use and a
            warning says so.
        degrees: Read a gate list's angles as degrees.

    Returns:
        The circuit, in H, CNOT, RY and RZ gates.

    Raises:
        InputError: The file cannot be read, or is not a unitary circuit.
        TooLargeError: The file or its circuit exceeds a limit.
    """
    return read_file(path, qubits, degrees).get_circuit()


def loads(
    text: str, qubits: int | None = None, *, degrees: bool = False, folder: Path | None = None
) -> Circuit:
    """Read a circuit from the text of a gate list, or of an OpenQASM or Stim program.

    Args:
        text: The text.
        qubits: The size of the register, as for :func:`load`.
        degrees: Read a gate list's angles as degrees.
        folder: The directory of the files that an OpenQASM program includes.

    Returns:
        The circuit, in H, CNOT, RY and RZ gates.

    Raises:
        InputError: The text is not a unitary circuit.
        TooLargeError: The circuit exceeds a limit.
    """
    return _parse_text(_remove_formatting(text), qubits, degrees, folder).get_circuit()


def read_file(
    path: str | os.PathLike[str], qubits: int | None, degrees: bool | None
) -> ParsedCircuitFile:
    """Read a circuit file as :func:`load` does, but issue no warning.

    Args:
        path: The file.
        qubits: The size of the register, or None for the file's.
        degrees: Whether a gate list's angles are degrees. None means that they are, unless the
            file or its format sets another unit.

    Returns:
        The circuit, its gate count and whether its size was inferred.

    Raises:
        InputError: The file cannot be read, or is not a unitary circuit.
        TooLargeError: The file or its circuit exceeds a limit.
    """
    contents = read_source_file(path, qubits, degrees)
    if not isinstance(contents, ParsedCircuitFile):
        raise InputError(
            f"{path} holds amplitudes, not a circuit; pass its path to meyer_wallach, analyze or "
            "prepare"
        )
    return contents


def read_amplitudes(path: str | os.PathLike[str]) -> Amplitudes:
    """Read a .npy, text, CSV or JSON file of amplitudes.

    Args:
        path: The file.

    Returns:
        An array, or a dict from bitstrings to amplitudes, in the file's own bit order.

    Raises:
        InputError: ``path`` does not exist, or holds a circuit or malformed amplitudes.
        TooLargeError: The file exceeds a limit.
    """
    contents = read_source_file(path, None, False) if os.path.exists(path) else None
    if contents is None or isinstance(contents, ParsedCircuitFile):
        raise InputError(
            f"expected a circuit, a state or an existing file of amplitudes, not "
            f"{format_value(path)}; read a circuit file with load() first"
        )
    return contents


def read_source_file(
    path: str | os.PathLike[str], qubits: int | None, degrees: bool | None
) -> ParsedCircuitFile | Amplitudes:
    """Read a file that holds either a circuit or amplitudes.

    Args:
        path: The file.
        qubits: The size of a circuit's register, or None for the file's.
        degrees: Whether a gate list's angles are degrees, as for :func:`read_file`.

    Returns:
        The result of :func:`read_file` or of :func:`read_amplitudes`.

    Raises:
        InputError: The file cannot be read, or its contents are invalid.
        TooLargeError: The file or its contents exceed a limit.
    """
    if qubits is not None:
        validate_qubit_count(qubits)
    suffix = Path(path).suffix.lower()
    max_bytes = MAX_FILE_BYTES if suffix in (*_PROGRAM_SUFFIXES, ".npy") else MAX_GATE_LIST_BYTES
    data = _read_bytes(path, max_bytes)
    contents = data if is_qpy(data) or is_npy(data) else _decode_text(data, path)
    del data  # The bytes of a large text file would otherwise double its memory.
    try:
        if isinstance(contents, str):
            contents = _remove_formatting(contents)
            if suffix not in _PROGRAM_SUFFIXES and is_amplitude_text(contents):
                return parse_amplitude_text(contents)
            return _parse_text(contents, qubits, degrees, Path(path).parent, suffix)
        if is_npy(contents):
            return read_npy(contents)
        _check_program_unit(degrees)
        return _resize_program(read_qpy(contents), qubits)
    except InputError as error:
        error_type = TooLargeError if isinstance(error, TooLargeError) else InputError
        raise error_type(f"{path}: {error}") from None


def read_text(path: str | os.PathLike[str], max_bytes: int = MAX_FILE_BYTES) -> str:
    """Read a text file that the user names.

    Args:
        path: The file, in UTF-8 with or without a byte-order mark.
        max_bytes: The largest size to accept.

    Returns:
        The text, with every line ending converted to LF.

    Raises:
        InputError: The file cannot be read, or is not UTF-8.
        TooLargeError: The file is larger than ``max_bytes``.
    """
    return _decode_text(_read_bytes(path, max_bytes), path)


def _read_bytes(path: str | os.PathLike[str], max_bytes: int) -> bytes:
    try:
        with open(path, "rb") as file:
            # A pipe reports no size, so the length of the data is checked as well.
            if os.fstat(file.fileno()).st_size <= max_bytes:
                data = file.read(max_bytes + 1)
                if len(data) <= max_bytes:
                    return data
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    raise TooLargeError(f"{path} exceeds the limit of {max_bytes // 10**6} MB for its file type")


def _decode_text(data: bytes, path: str | os.PathLike[str]) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it with that encoding") from None


def _remove_formatting(text: str) -> str:
    """Undo typographic substitutions, and remove code fences and answer tags."""
    text = normalize_text(text)
    if "```" in text or "python>" in text:  # The substring tests are faster than the pattern.
        return _ANSWER_DELIMITER.sub("", text)
    return text


def _parse_text(
    text: str,
    qubits: int | None,
    degrees: bool | None,
    include_directory: Path | None,
    suffix: str = "",
) -> ParsedCircuitFile:
    if suffix == ".stim" or is_program(text):
        _check_program_unit(degrees)
        return _resize_program(read_program(text, include_directory, suffix), qubits)

    is_in_degrees = degrees is not False
    if is_json_document(text):
        document = parse_json_document(text)
        if degrees and document.degrees is False:
            raise InputError('the file has "degrees": false, which means radians; drop --degrees')
        if document.degrees is not None:
            is_in_degrees = document.degrees
        return _build_circuit(document.gate_list, qubits, is_in_degrees)

    if qubits is None and (comment := _QUBIT_COUNT_COMMENT.search(text)):
        qubits = validate_qubit_count(int(comment["count"]))
    return _build_circuit(_parse_gates(text, is_in_degrees), qubits, is_in_degrees)


def _parse_gates(text: str, degrees: bool) -> GateList:
    text = normalize_table(remove_separator_line(_SCORE_LINE.sub("", text)), degrees)
    try:
        return parse_gate_list(text)
    except NotCodeError as error:
        if len(text) <= MAX_CODE_CHARACTERS:
            raise
        raise InputError(
            f"{error}; a file of more than {MAX_CODE_CHARACTERS:,} characters must be a plain "
            "list of gates, with no other Python code"
        ) from None


def _build_circuit(gate_list: GateList, qubits: int | None, degrees: bool) -> ParsedCircuitFile:
    """Validate the gates on ``qubits`` qubits, or else on the declared or the inferred number."""
    gates = gate_list.gates
    qubit_count = gate_list.qubit_count if qubits is None else qubits
    if not gates and (qubit_count is None or not gate_list.is_delimited):
        raise InputError("there are no gates; expected a list such as [('H', 0), ('CNOT', 0, 1)]")
    if qubit_count is not None:
        return ParsedCircuitFile(Circuit(qubit_count, gates, degrees=degrees), len(gates))
    validated_gates = Circuit(MAX_QUBITS, gates, degrees=degrees).gates
    highest_qubit = max(max(get_gate_qubits(gate)) for gate in validated_gates)
    return ParsedCircuitFile(Circuit(highest_qubit + 1, validated_gates), len(gates), assumed=True)


def _check_program_unit(degrees: bool | None) -> None:
    if degrees:
        raise InputError("OpenQASM, QPY and Stim files set their own angles, so drop --degrees")


def _resize_program(program: ParsedProgram, qubits: int | None) -> ParsedCircuitFile:
    """Add idle qubits to ``program`` until it has ``qubits``, unless that is None."""
    circuit = program.circuit
    if qubits is None:
        return ParsedCircuitFile(circuit, program.gate_count, program.is_size_inferred)
    qubit_count = validate_qubit_count(qubits)
    if qubit_count < circuit.qubits:
        verb = "uses" if program.is_size_inferred else "declares"
        raise InputError(
            f"the file {verb} {circuit.qubits} qubits, not {qubit_count}; "
            f"pass --qubits {circuit.qubits} or more, or omit it"
        )
    resized = to_circuit(from_circuit(circuit)._replace(qubits=qubit_count))
    return ParsedCircuitFile(resized, program.gate_count)
