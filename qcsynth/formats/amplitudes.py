"""Read the amplitudes of a state from a NumPy file, a table or JSON."""

import io
import json
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from qcsynth.errors import InputError, TooLargeError, format_value
from qcsynth.formats.spreadsheet import COMMENT, remove_separator_line
from qcsynth.program import Array

MAX_TEXT_AMPLITUDES = 2**22  # A larger vector must be a .npy file.
SAMPLE_CHARACTERS = 20_000  # The format is detected from this much of the text.

Amplitudes = Array | dict[str, complex]

_COMMENT = re.compile(COMMENT, re.VERBOSE)
# A JSON string cannot span lines, so a line that begins with a comment is never part of one.
_COMMENT_LINE = re.compile(rf"^ [ \t]*+ {COMMENT}", re.VERBOSE | re.MULTILINE)
_JSON_START = re.compile(
    r"""
    \s*+ (?: \{ (?: \s*+ " [01]++ " | (?s:.*?) " amplitudes " \s*+ : )
           | \[ [\s\[]*+ (?: "? \(? -? [\d.] | \{ \s*+ " re (?:al)? " ) [^A-DF-Z]*+ \Z )
    """,
    re.VERBOSE,
)
# An indented gate list has one number on most of its lines.
_GATE_SYNTAX = re.compile(
    r"""[\[{] \s*+ $ | ["'] (?: h | cnot | cx | ry | rz ) ["']""", re.I | re.M | re.X
)
_IGNORED_CHARACTERS = str.maketrans("", "", "\"'()|>⟩")
_HEADING_WORD = re.compile(r"[^\W\d]{2}")
_AMPLITUDE_HEADER = re.compile(r"(?:bitstring|index) (?:amplitude|real imag)\b.*", re.IGNORECASE)
_REAL_AND_IMAGINARY = re.compile(r"(?<![a-z])re.*(?<![a-z])im", re.IGNORECASE)


def is_npy(data: bytes) -> bool:
    """Return whether ``data`` starts as a file from ``numpy.save`` does."""
    return data.startswith(np.lib.format.MAGIC_PREFIX)


def read_npy(data: bytes) -> Array:
    """Return the array in the contents of a .npy file. Pickled objects are never loaded.

    Raises:
        InputError: The file is damaged, or does not hold numbers.
    """
    try:
        array: Array = np.load(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError, MemoryError, OverflowError) as error:
        raise InputError(
            f"the .npy file is damaged or holds Python objects ({error}); "
            "save an array of numbers with numpy.save"
        ) from None
    if array.dtype.kind not in "iufc" or array.ndim == 0:
        raise InputError(f"the .npy file must hold an array of numbers, not {format_value(array)}")
    return array


def is_amplitude_text(text: str) -> bool:
    """Return whether ``text`` is meant as amplitudes. Unlike gates, they are mostly numbers."""
    if _is_json(text):
        return True
    sample = text[:SAMPLE_CHARACTERS]
    if _GATE_SYNTAX.search(_COMMENT.sub("", sample)):
        return False
    header, rows = _split_table(sample)
    if rows and _AMPLITUDE_HEADER.fullmatch(header):
        return True
    numeric_rows = [row for row in rows if all(map(_is_number, row))]
    return 2 * len(numeric_rows) > len(rows) and sum(map(len, numeric_rows)) > 1


def parse_amplitude_text(text: str) -> Amplitudes:
    """Parse a table or a JSON document of amplitudes.

    Args:
        text: A table has one row of amplitudes, or a row for each amplitude. Such a row has an
            optional index or bitstring, then a number or its real and imaginary parts. JSON has a
            list of amplitudes or an object from bitstrings to amplitudes, which may be the value
            of the key ``"amplitudes"``.

    Returns:
        A vector, or a dict from bitstrings to amplitudes. Its size and norm are not checked.

    Raises:
        InputError: An entry is not a number, or the rows or bitstrings are inconsistent.
        TooLargeError: There are more than ``MAX_TEXT_AMPLITUDES`` amplitudes.
    """
    is_json = _is_json(text)
    line_count = 0 if is_json else text.count("\n")
    if max(line_count, sum(map(text.count, ",;\t")) // 2) > MAX_TEXT_AMPLITUDES + 100:
        raise TooLargeError(
            f"a text file is limited to {MAX_TEXT_AMPLITUDES:,} amplitudes; use numpy.save"
        )
    return _parse_json(text) if is_json else _parse_table(text)


def _is_json(text: str) -> bool:
    return bool(_JSON_START.match(_COMMENT_LINE.sub("", text[:SAMPLE_CHARACTERS])))


def _parse_json(text: str) -> Amplitudes:
    try:
        document = json.loads(_COMMENT_LINE.sub("", text), object_pairs_hook=_build_dict)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"the amplitudes are not valid JSON: {error}") from None
    if isinstance(document, dict) and "amplitudes" in document:
        if other_keys := sorted(set(document) - {"amplitudes", "name", "note", "description"}):
            raise InputError(f"the key {format_value(other_keys[0])} is unknown; remove it")
        document = document["amplitudes"]
    if isinstance(document, dict):
        return {key: _convert_json_number(value) for key, value in document.items()}
    if not isinstance(document, list):
        raise InputError(f"amplitudes must be a list or an object, not {format_value(document)}")
    return np.array([_convert_json_number(value) for value in document])


def _convert_json_number(value: Any) -> complex:
    match value:
        case [int() | float() as real, int() | float() as imaginary]:
            pass
        case {"real": real, "imag": imaginary} | {"re": real, "im": imaginary}:
            pass
        case [real] | real:
            imaginary = 0
    return _parse_number(str(real)) + 1j * _parse_number(str(imaginary))


def _parse_table(text: str) -> Amplitudes:
    header, rows = _split_table(text)
    if len(rows) == 1 and not (len(rows[0]) < 4 and _are_bitstrings(rows[0][:1])):
        return np.array([_parse_number(cell) for cell in rows[0]])
    for row in rows:
        if len(row) != len(rows[0]) or len(row) > 3:
            raise InputError(
                f"the row {format_value(' '.join(row))} has {len(row)} entries; all rows must have "
                "the same columns: an optional bitstring, then an amplitude or its two parts"
            )
    labels = [row[0] for row in rows]
    is_indexed = all(label == str(index) for index, label in enumerate(labels))
    has_labels = len(rows[0]) == 3
    if len(rows[0]) == 2:
        # The rows "0 0" and "1 0" are the real and imaginary parts of the state 1.
        has_values = any(_parse_number(row[1]) for row in rows)
        has_labels = _are_bitstrings(labels) or (is_indexed and has_values)
    amplitudes = np.array([_parse_number(row[has_labels]) for row in rows])
    if len(rows[0]) - has_labels == 2:
        if header.count(" ") == len(rows[0]) - 1 and not _REAL_AND_IMAGINARY.search(header):
            raise InputError(
                f"the header {format_value(header)} must end with the columns real and imag"
            )
        amplitudes += 1j * np.array([_parse_number(row[-1]) for row in rows])
    if has_labels and not is_indexed:
        return _build_dict(zip(labels, amplitudes.tolist()))
    return amplitudes


def _split_table(text: str) -> tuple[str, list[list[str]]]:
    """Return the last heading above the data, if there is one, and the cells of each later row."""
    text = _COMMENT.sub("", remove_separator_line(text))
    if "j" in text or "i" in text:  # A complex number may have spaces around its second sign.
        text = re.sub(r" ([-+]) +(?=[\d.])", r"\1", text)
    has_decimal_commas = "." not in text and (";" in text or "\t" in text)
    text = text.replace(",", "." if has_decimal_commas else " ").replace(";", " ").replace(":", " ")
    rows = [
        row for line in text.translate(_IGNORED_CHARACTERS).split("\n") if (row := line.split())
    ]
    start = 0
    while start < min(len(rows), 3) and _is_heading(rows[start]):
        start += 1
    header = " ".join(rows[start - 1]) if start else ""
    # pandas numbers the columns that have no name, after an empty cell for the index.
    if len(rows) > start + 1 and rows[start] == ["0", "1"][: len(rows[start + 1]) - 1]:
        start += 1
    return header, rows[start:]


def _is_heading(row: list[str]) -> bool:
    return not _is_number(row[0]) and bool(_HEADING_WORD.search(" ".join(row)))


def _are_bitstrings(labels: list[str]) -> bool:
    """Return whether ``labels`` have only 0s and 1s, and more than a one-digit number has."""
    return not any(label.strip("01") for label in labels) and max(map(len, labels)) > 1


def _build_dict[T](pairs: Iterable[tuple[str, T]]) -> dict[str, T]:
    mapping: dict[str, T] = {}
    for key, value in pairs:
        if key in mapping:
            raise InputError(f"{format_value(key)} appears twice; give each amplitude once")
        mapping[key] = value
    return mapping


def _parse_number(text: str) -> complex:
    try:
        return complex(text[:-1] + "j" if text.endswith("i") else text)
    except ValueError:
        raise InputError(
            f"{format_value(text)} is not an amplitude; write a number such as 0.6 or 0.6+0.8j"
        ) from None


def _is_number(text: str) -> bool:
    try:
        _parse_number(text)
    except InputError:
        return False
    return True
