"""Turns a recorded mix of transactions into a plan, and says what the plan covers."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pgtoll.formats.logs import script_text, sql_text
from pgtoll.formats.logs.mix import Mix, Omission, Protocol, Tally
from pgtoll.formats.logs.script_text import Recorded
from pgtoll.model.errors import InputError
from pgtoll.model.messages import workload_warnings as warnings
from pgtoll.model.messages.message import Message
from pgtoll.model.plan import Plan
from pgtoll.model.units import count_text
from pgtoll.services.planning import plans
from pgtoll.workloads import own_files
from pgtoll.workloads.pgbench.scripts import MOST_SCRIPTS, MOST_WEIGHT

SCRIPT_HEADINGS = ("Script", "Share", "Transactions", "Sets of values", "Statements")
OMISSION_HEADINGS = ("Left out", "Share", "Statements", "For example")
# Half of what a workload may hold, which leaves room for edits.
_MOST_CHARACTERS = own_files.LARGEST_BYTES // 2
_REASONS = {
    Omission.WRITES: "Transactions that write or lock rows",
    Omission.OTHER_DATABASE: "Other databases, or none named",
    Omission.SESSION: "Session commands and empty transactions",
    Omission.UNSUPPORTED: "COPY, cursors, schema changes and administration",
    Omission.FAILED: "Transactions with an error",
    Omission.INCOMPLETE: "Transactions whose start or end is missing",
    Omission.TOO_LONG: "Very long transactions",
    Omission.NO_VALUES: "Values are missing, cut short or not UTF-8",
    Omission.RARE: "Rare transactions that did not fit into the plan",
}


class Script(NamedTuple):
    name: str
    transactions: int
    value_sets: int
    outline: str
    text: str


class LeftOut(NamedTuple):
    why: Omission
    statements: int
    example: str


@dataclass(frozen=True)
class Made:
    """A plan, and how it stands to what was recorded."""

    plan: plans.Document
    database: str | None
    scripts: Sequence[Script]
    left_out: Sequence[LeftOut]
    statements: int
    time_share: float | None
    warnings: Sequence[Message]

    @property
    def share(self) -> float:
        return 1 - sum(each.statements for each in self.left_out) / self.statements

    @property
    def answer(self) -> str:
        time = "" if self.time_share is None else f", and {_percent(self.time_share)} of their time"
        return (
            f"The plan has {count_text(len(self.scripts), 'script')}. It covers "
            f"{_percent(self.share)} of {count_text(self.statements, 'statement')}{time}."
        )

    def script_rows(self) -> list[tuple[str, ...]]:
        total = sum(each.transactions for each in self.scripts)
        return [
            (name, _percent(count / total), f"{count:,}", f"{sets:,}", outline)
            for name, count, sets, outline, _ in self.scripts
        ]

    def omission_rows(self) -> list[tuple[str, ...]]:
        return [
            (_REASONS[why], _percent(count / self.statements), f"{count:,}", example)
            for why, count, example in self.left_out
        ]

    def document(self) -> dict[str, Any]:
        """Builds what the commands print with --json."""
        return {
            "database": self.database,
            "statements": self.statements,
            "covered_percent": round(100 * self.share, 2),
            "covered_time_percent": self.time_share and round(100 * self.time_share, 2),
            "scripts": [
                {"name": s.name, "transactions": s.transactions, "value_sets": s.value_sets}
                for s in self.scripts
            ],
            "left_out": [
                {"reason": why.value, "text": _REASONS[why], "statements": count, "example": text}
                for why, count, text in self.left_out
            ],
            "warnings": list(self.warnings),
        }


def _percent(share: float) -> str:
    # Rounding must claim neither all nor nothing.
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}".replace(".0%", "%")


def _outline(key: str) -> str:
    return key.replace("\0", "?")[:120]


def make(
    mix: Mix,
    recorded_in: str | None,
    database: str | None,
    source: str,
    with_writes: bool,
    remarks: Sequence[Message],
) -> Made:
    """Makes a plan for `database` of the transactions that the mix has under `recorded_in`."""
    counts: Counter[Omission] = Counter()
    examples: dict[Omission, str] = {}

    def leave_out(place: str | None, why: Omission, statements: int, example: str) -> None:
        if place != recorded_in:
            why, example = Omission.OTHER_DATABASE, place or ""
        counts[why] += statements
        examples.setdefault(why, _outline(example))

    for (place, why), statements in mix.omitted.items():
        leave_out(place, why, statements, mix.examples[place, why])
    total = sum(mix.omitted.values()) + sum(each.statements for each in mix.tallies.values())

    def importance(tally: Tally) -> float:
        return max(tally.statements / total, tally.time_ms / mix.time_ms if mix.time_ms else 0)

    chosen: list[tuple[Tally, list[Recorded]]] = []
    room = _MOST_CHARACTERS
    for tally in sorted(mix.tallies.values(), key=importance, reverse=True):
        example = next((s for s in tally.shapes if "write" in s.effects), tally.shapes[0]).key
        if tally.database != recorded_in or (tally.writes and not with_writes):
            leave_out(tally.database, Omission.WRITES, tally.statements, example)
        elif len(chosen) == MOST_SCRIPTS:
            leave_out(tally.database, Omission.RARE, tally.statements, example)
        elif not (samples := _samples(tally)):
            leave_out(tally.database, Omission.NO_VALUES, tally.statements, example)
        elif (least := len(script_text.script(samples[:1], "extended")[0])) > room:
            leave_out(tally.database, Omission.RARE, tally.statements, example)
        else:
            chosen.append((tally, samples))
            room -= least
    left_out = [LeftOut(why, count, examples[why]) for why, count in counts.most_common()]
    if not chosen:
        raise InputError(_nothing_usable(source, left_out))

    chosen.sort(key=lambda pair: -pair[0].count)
    protocols = sum((tally.protocols for tally, _ in chosen), Counter[Protocol]())
    protocol = protocols.most_common(1)[0][0]
    scripts = _scripts(chosen, protocol)
    time_ms = sum(tally.time_ms for tally, _ in chosen)
    writes = any(tally.writes for tally, _ in chosen)
    made = Made(
        _plan(scripts, database, protocol),
        database,
        scripts,
        left_out,
        total,
        min(1, round(time_ms / mix.time_ms, 6)) if mix.time_ms else None,
        [*remarks, warnings.WRITES() if writes else warnings.FUNCTIONS()],
    )
    made.plan["description"] = f"Made from {source}, with real values. {made.answer}"
    plans.checked(made.plan)
    return made


def _samples(tally: Tally) -> list[Recorded]:
    """Gives the usable samples in random order, so that the first few are a fair sample too."""
    shuffled = random.Random(0).sample(tally.samples, len(tally.samples))
    return [each for sample in shuffled if (each := script_text.filled(sample))]


def _scripts(chosen: Sequence[tuple[Tally, list[Recorded]]], protocol: Protocol) -> list[Script]:
    """Writes the scripts. Where room is short, the frequent ones keep the most values."""
    room, transactions = _MOST_CHARACTERS, sum(tally.count for tally, _ in chosen)
    scripts = []
    for number, (tally, samples) in reversed(list(enumerate(chosen, 1))):
        allowed = room * (tally.count / transactions + 1 / number) / 2
        text, held = script_text.script(samples, protocol)
        while held > 1 and len(text) > allowed:
            fewer = max(1, int(held * 0.9 * allowed / len(text)))
            text, held = script_text.script(samples[:fewer], protocol)
        room, transactions = room - len(text), transactions - tally.count
        name = f"{number}-{sql_text.title(tally.shapes)}"
        outline = _outline("; ".join(shape.key for shape in tally.shapes))
        scripts.append(Script(name, tally.count, len(set(samples[:held])), outline, text))
    return scripts[::-1]


def _plan(scripts: Sequence[Script], database: str | None, protocol: Protocol) -> plans.Document:
    factor = min(1, MOST_WEIGHT / scripts[0].transactions)
    tables = [
        {"name": each.name, "weight": max(1, round(each.transactions * factor)), "text": each.text}
        for each in scripts
    ]
    workload = plans.new_workload("pgbench") | {"protocol": protocol, "label": "Own workload"}
    for key in ("scale", "script"):
        del workload[key]
    return {
        "name": f"Workload of {database}" if database else "Own workload",
        "rounds": Plan.rounds,
        "workloads": [workload | {"database": database or "", "script": tables}],
    }


def _nothing_usable(source: str, left_out: Sequence[LeftOut]) -> str:
    remedies = {
        Omission.WRITES: " Include the writes, or log reads too, with log_statement = 'all'.",
        Omission.NO_VALUES: " Set log_parameter_max_length = -1, so that the log has whole values.",
    }
    listed = "".join(f"\n  {_REASONS[why]}: {count:,}" for why, count, _ in left_out)
    remedy = next(
        (remedies[each.why] for each in left_out if each.why in remedies),
        " To log every statement, set log_min_duration_statement = 0 for a few minutes.",
    )
    return f"Nothing in {source} can become a script.{remedy} These were left out:{listed}"
