"""The script that times queries on the target with psql, and keeps their plans and row counts."""

import re
from collections.abc import Sequence
from shlex import join

from pgtoll.formats.sql_script import pieces
from pgtoll.hosts.detached import Launch
from pgtoll.workloads.causes import watch

PLAN = "plan: "
"""Starts each line of a plan in the output."""
# They would move or reshape the output by which rows and time are told. Results are not kept.
_IGNORED = re.compile(r"\\(timing|pset|o|out|x|a|t|f|H|C|T)(\s|$)")

# Each of these takes the limits off the session.
_RESETTING = re.compile(r"(discard|reset)\s+all\b|\\c(onnect)?(\s|$)", re.I)

_LIMITS = """\
SET statement_timeout = {timeout_ms};
SET default_transaction_read_only = {read_only};"""
_COUNTING_ROWS = "\\o |tr -cd '\\000' | wc -c > rows"
_SHOWING_PLAN = f"\\g |tr '\\000' '\\n' | sed 's/^/{PLAN}/'"

# psql ends each row with a NUL, which no value can hold.
_FUNCTIONS = """\
ask() {{ {psql} -f "query-$1.sql" < /dev/null; }}
measure() {{
    echo "pgtoll: query $1 starts"{warming}
    mark "start-$1"
    ask "$1"; status=$?
    mark "end-$1"
    rows=; read -r rows < rows
    echo; echo "pgtoll: query $1 ended with status $status and $rows rows"
}}"""
_WARMING = """
    ask "$1" > warm-up 2>&1 || {
        status=$?; cat warm-up; echo; echo "pgtoll: query $1 ended with status $status"; return
    }"""
STARTED = re.compile(r"pgtoll: query (\d+) starts")
ENDED = re.compile(r"pgtoll: query (\d+) ended with status (\d+)(?: and (\d*) rows)?")


def instrumented(sql: str, timeout_s: float, *, may_write: bool) -> str:
    """Each statement is explained just before it runs, since earlier ones may bear on its plan."""
    timeout_ms = max(round(timeout_s * 1000), 1)
    read_only = "off" if may_write else "on"
    limits = _LIMITS.format(timeout_ms=timeout_ms, read_only=read_only)
    parts = [limits, _COUNTING_ROWS]
    for piece in pieces(sql):
        if piece.planned:
            parts.append(f"EXPLAIN (COSTS OFF) {piece.planned}\n{_SHOWING_PLAN}")
        if piece.is_statement:
            parts.append(f"\\timing on\n{piece.text}\n\\timing off")
        elif not _IGNORED.match(piece.text):
            parts.append(piece.text)
        if _RESETTING.match(piece.text):
            parts.append(limits)
    return "\n".join([*parts, "\\o", ""])


def launch(sampling: Launch, psql: str, conninfo: str, texts: Sequence[str], warm: bool) -> Launch:
    """The texts are instrumented. A query that fails does not keep the next from running."""
    words = [psql, "-XqAtw0", "-v", "ON_ERROR_STOP=1", "-v", "VERBOSITY=verbose", "-d", conninfo]
    files = {f"query-{number}.sql": text for number, text in enumerate(texts, 1)}
    lines = [
        sampling.script,
        _FUNCTIONS.format(psql=join(words), warming=_WARMING if warm else ""),
        f"mark {watch.MEASURING}",
        *(f"measure {number}" for number in range(1, len(texts) + 1)),
        f"mark {watch.END}",
    ]
    return Launch("\n".join(lines), {**sampling.files, **files}, sampling.secrets)
