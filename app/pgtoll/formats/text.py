"""Bytes as people save them, to text."""

import codecs
import re
from collections.abc import Iterator

from pgtoll.model.errors import InputError

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SNIFFED_BYTES = 4096
_TERMINAL_CODE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z]|[=>78])"
)
# Windows turns the CRLF of a program's output into CR CR LF when it is written in text mode.
_DOUBLED_LINE_END = re.compile(r"\r\r+\n")
_INVISIBLE = "\ufeff\u200b\x1a"


class FormatError(InputError):
    """A text cannot be read. The caller knows the file's name and adds it."""

    def __init__(self, cause: str, line: int | None = None, file: str | None = None) -> None:
        super().__init__(cause if line is None else f"line {line}: {cause}")
        self.cause = cause
        self.line = line
        self.file = file

    def in_file(self, name: str) -> InputError:
        name = self.file or name
        where = name if self.line is None else f"{name}, line {self.line}"
        return InputError(f"{where}: {self.cause}")


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:_SNIFFED_BYTES]
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 40:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:_SNIFFED_BYTES] and _wide_encoding(data) is None


def decode(data: bytes) -> str:
    """UTF-8, UTF-16, UTF-32 or Windows-1252, to text whose lines end in LF. Never fails."""
    if encoding := _wide_encoding(data):
        text = data.decode(encoding, errors="replace")
    else:
        try:
            # Not final: a file cut off inside its last character is still UTF-8.
            text = codecs.getincrementaldecoder("utf-8")().decode(data, final=data.endswith(b"\n"))
            if text.isascii() and not data.isascii():
                text = data.decode("cp1252", errors="replace")
        except UnicodeDecodeError:
            text = data.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")
    # A pattern would hold the interpreter's lock, and so the window, for a second on a week's log.
    for mark in _INVISIBLE:
        text = text.replace(mark, "")
    if "\r" not in text:
        return text
    return _DOUBLED_LINE_END.sub("\n", text).replace("\r\n", "\n").replace("\r", "\n")


def plain(text: str) -> str:
    """Without a terminal's colour codes or a web page's non-breaking spaces."""
    return _TERMINAL_CODE.sub("", text).replace("\xa0", " ").replace("\u202f", " ")


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """From 1, without holding them all at once: a log may have millions."""
    start, number = 0, 1
    while (end := text.find("\n", start)) >= 0:
        yield number, text[start:end]
        start, number = end + 1, number + 1
    yield number, text[start:]
