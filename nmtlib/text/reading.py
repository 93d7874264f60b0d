"""The one reader of line-based text."""

import gzip
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from nmtlib.files import StrPath, atomic

BOM = "\ufeff"
STRAY_ACCENTS = 0.05  # Published test sets have a few decomposed ones, which sacreBLEU leaves.


def composed(lines: list[str]) -> list[str]:
    """`lines` in NFC if their accents are decomposed, as some macOS tools save them.

    >>> composed(["Gru\\u0308n"]) == ["Grün"]
    True
    """
    text = "\n".join(lines)
    if unicodedata.is_normalized("NFC", text):
        return lines
    shortest, longest = (len(unicodedata.normalize(form, text)) for form in ("NFC", "NFD"))
    if len(text) - shortest <= STRAY_ACCENTS * (longest - shortest):
        return lines
    return [unicodedata.normalize("NFC", line) for line in lines]


def _decode(raw: bytes, path: Path, before: int, mark: str) -> list[str]:
    """The lines in `raw`, whole lines that come after `before` others, less a leading `mark`."""
    try:
        text = raw.decode()
    except UnicodeDecodeError as error:
        number = before + raw.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path}, line {number}, is not UTF-8; save the file as UTF-8") from error
    if "\0" in text:
        number = before + text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"{path}, line {number}, holds a NUL character; save it as UTF-8 text")
    if not before and "\n" not in text and "\r" in text.rstrip("\r"):
        raise ValueError(f"{path} ends its lines with CR alone; save it with LF or CRLF")
    lines = text.removesuffix("\n").split("\n")
    if "\r" in text or BOM in text:
        return [line.removeprefix(mark).rstrip("\r").replace("\r", " ") for line in lines]
    return lines


def _stretches(path: Path, mark: str = BOM) -> Iterator[list[str]]:
    opener, before = gzip.open if path.suffix.lower() == ".gz" else open, 0
    try:
        with opener(path, "rb") as file:
            while raw := file.read(1 << 16) + file.readline():
                lines = _decode(raw, path, before, mark)
                before += len(lines)
                yield lines
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from error


def iter_lines(path: StrPath) -> Iterator[str]:
    """Stream the lines of a UTF-8 file, gzipped if its name ends in `.gz`.

    Only LF ends a line. A BOM and the CR of CRLF are dropped, and an inner CR becomes a space.
    Accents are `composed`.
    """
    return chain.from_iterable(map(composed, _stretches(Path(path).expanduser())))


def read_lines(path: StrPath) -> list[str]:
    """All lines of a plain or gzipped UTF-8 file, empty ones included; see `iter_lines`."""
    return list(iter_lines(path))


def read_symbols(path: StrPath) -> list[str]:
    """Lines whose exact spelling matters: tokens, which may begin with a BOM, or file names."""
    lines = list(chain.from_iterable(_stretches(Path(path).expanduser(), mark="")))
    return [line.removeprefix(BOM) for line in lines[:1]] + lines[1:]


def write_lines(path: StrPath, lines: Iterable[str]) -> None:
    """Write one line for each text, atomically. A line break within a text becomes a space."""
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(line.replace("\r", " ").replace("\n", " ") + "\n" for line in lines)


def as_texts(texts: Iterable[str], name: str = "texts") -> list[str]:
    """`texts` as a list. A bare string, which would be read as characters, is refused."""
    if isinstance(texts, str):
        raise TypeError(f"{name} must be a list of strings, not one string")
    texts = list(texts)
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"{name}[{index}] must be a string, not {text!r}")
    return texts
