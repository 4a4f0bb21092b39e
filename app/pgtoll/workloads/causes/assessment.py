"""What a run looks bound by, what it cost in CPU time, and what undermines it."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from pgtoll.model.run import Figure, Result
from pgtoll.workloads.causes.watch import Span, share

COLD = "pgtoll: cold"
"""A job prints this where a restart or a cache drop came before it, and nothing warmed it."""
COLD_WARNING = "This run was cold: it came after a restart or a cache drop, without a warm-up."

_SATURATED = 0.85
_MOSTLY_LOCKS = 0.5
_MOSTLY_IO = 0.3
_MOSTLY_CLIENT = 0.8
_FEWEST_LOOKS = 3
# Reading from the page cache shows as a wait for I/O too, but moves no disk.
_STILL_DISK_BYTES_PER_S = 2**18
_NOTABLE_STEAL = 0.02
_NOTABLE_TREND = 0.1
_TREND_ERRORS = 3
_FEWEST_SAMPLES = 6
# The kernel counts in ticks of 10 ms.
_SHORTEST_SPAN_S = 0.5
_LEAST_CPU_S = 0.1


class Bound(NamedTuple):
    by: str
    """cpu, io, locks or load_generator."""
    because: str


def _by_generator(span: Span, threads: int) -> str | None:
    load = sum(span.load_cores or ())
    if load >= _SATURATED * threads:
        return f"The load generator's threads were {min(load / threads, 1):.0%} busy."
    if span.shares_machine and span.server_cores and load > max(sum(span.server_cores), 0.5):
        return "The load generator used more CPU time than the server."
    here, there = (share(rates, "user", "system") or 0 for rates in (span.load_host, span.server))
    if here >= _SATURATED > there and load >= span.load_host["all_s"] / 2:
        return f"The load host's CPUs were {here:.0%} busy."
    return None


def bound(span: Span, threads: int) -> Bound | None:
    """None where too little was seen."""
    if span.elapsed_s < _SHORTEST_SPAN_S:
        return None
    if reason := _by_generator(span, threads):
        return Bound("load_generator", reason)
    looks = sum(span.sessions.values())
    found = {k: n / looks for k, n in span.sessions.items()} if looks >= _FEWEST_LOOKS else {}
    if found.get("locks", 0) >= _MOSTLY_LOCKS:
        return Bound("locks", f"The sessions waited for locks {found['locks']:.0%} of the time.")
    server, computing = span.server, sum(span.server_cores or ())
    moved = server.get("read_bytes", math.inf) + server.get("written_bytes", 0)
    if found.get("io", 0) >= _MOSTLY_IO and moved > _STILL_DISK_BYTES_PER_S:
        return Bound("io", f"The sessions waited for disks {found['io']:.0%} of the time.")
    if server.get("iowait_s", 0) > max(computing, _MOSTLY_IO):
        return Bound("io", "The server spent more time waiting for its disks than computing.")
    busy = share(server, "user", "system", "steal")
    if busy is not None and busy >= _SATURATED:
        return Bound("cpu", f"The server's CPUs were {busy:.0%} busy.")
    if found.get("client", 0) >= _MOSTLY_CLIENT:
        waited = f"The sessions waited for their client or the network {found['client']:.0%}"
        return Bound("load_generator", f"{waited} of the time.")
    is_computing = found["other"] < _MOSTLY_LOCKS if found else computing >= _MOSTLY_IO
    if not is_computing:
        return None
    spare = "" if busy is None else f", and kept the CPUs {busy:.0%} busy"
    return Bound("cpu", f"The sessions were mostly computing{spare}.")


def _cpu_figures(span: Span, transactions: int) -> Iterator[Figure]:
    if not (span.server_cores and transactions) or span.elapsed_s < _SHORTEST_SPAN_S:
        return
    user_s, system_s = (cores * span.elapsed_s for cores in span.server_cores)
    if user_s + system_s >= _LEAST_CPU_S:
        for name, time_s in (("", user_s + system_s), ("_user", user_s), ("_system", system_s)):
            yield Figure(f"cpu{name}_us_per_transaction", time_s * 1e6 / transactions, "µs", False)


def cpu_use(span: Span) -> tuple[dict[str, Any], list[str]]:
    """Details and warnings that hold for any program."""
    details: dict[str, Any] = {}
    warnings = []
    if span.elapsed_s >= _SHORTEST_SPAN_S and (steal := share(span.server, "steal")) is not None:
        details["cpu_busy_percent"] = round(100 * (share(span.server, "user", "system") or 0), 1)
        details["cpu_steal_percent"] = round(100 * steal, 1)
        if steal >= _NOTABLE_STEAL:
            warnings.append(
                f"The hypervisor took {steal:.1%} of the server's CPU time (steal). "
                "Other guests' work is in this result."
            )
    return details, warnings


def assessed(result: Result, span: Span, transactions: int, limit: Bound | None) -> Result:
    """With what every kind of workload can say from its readings."""
    details: dict[str, Any] = (
        {"bound_by": limit.by, "bound_because": limit.because} if limit else {}
    )
    of_cpu, warnings = cpu_use(span)
    details |= of_cpu
    if span.checkpoints is not None:
        details["checkpoints"] = span.checkpoints
    return dataclasses.replace(
        result,
        figures=(*result.figures, *_cpu_figures(span, transactions)),
        details=result.details | details,
        warnings=(*result.warnings, *warnings),
    )


def trend(values: Sequence[float]) -> float | None:
    """The change from the first third to the last, where it is steady, large and not noise."""
    if len(values) < _FEWEST_SAMPLES:
        return None
    third = len(values) // 3
    parts = values[:third], values[third:-third], values[-third:]
    first, middle, last = map(fmean, parts)
    # The steps between neighbours show the noise, and little of the trend itself.
    error = math.sqrt(fmean((b - a) ** 2 for a, b in itertools.pairwise(values)) / third)
    if first <= 0 or abs(last - first) < max(_NOTABLE_TREND * first, _TREND_ERRORS * error):
        return None
    # A dip in the middle is a checkpoint or a neighbour. A plateau after a climb is a trend.
    slack = abs(last - first) / 4
    is_steady = min(first, last) - slack <= middle <= max(first, last) + slack
    return last / first - 1 if is_steady else None
