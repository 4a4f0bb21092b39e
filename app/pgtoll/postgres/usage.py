"""Signs that a server is in use for something other than benchmarks."""

import re

from pgtoll.postgres.server import Server

_UNITS = {
    "b": 1, "kb": 2**10, "mb": 2**20, "gb": 2**30, "tb": 2**40,
    "us": 1e-3, "ms": 1, "s": 1e3, "min": 6e4, "h": 36e5, "d": 864e5,
}  # fmt: skip
_TRUE = ("on", "true", "yes", "1", "t", "y")

# Without pg_read_all_stats a stranger's session shows no backend_type, but it has a user and a
# database, which the server's own processes lack.
_OTHER_CLIENTS = """
SELECT coalesce(nullif(application_name, ''), usename) FROM pg_stat_activity a
WHERE datname IS NOT NULL AND usename IS NOT NULL AND usename <> 'rdsadmin'
    AND coalesce(application_name, '') !~ '^pgtoll(-|$)'
    AND coalesce(to_jsonb(a) ->> 'backend_type', 'client backend') = 'client backend'
"""

_EDITED_FILES = """
SELECT name FROM (
    SELECT sourcefile FROM pg_file_settings UNION SELECT sourcefile FROM pg_settings
    UNION SELECT current_setting('config_file')
) files (name)
WHERE (pg_stat_file(name, true)).modification >= date_trunc('second', pg_conf_load_time())
"""
_IN_FILES = """
SELECT coalesce(f.name, s.name, 'a line of ' || f.sourcefile), f.setting, f.error,
    s.reset_val, s.unit, s.vartype, s.source
FROM (SELECT * FROM pg_file_settings WHERE applied OR error IS NOT NULL) f
FULL JOIN pg_settings s ON lower(s.name) = lower(f.name)
WHERE f.seqno IS NOT NULL AND f.sourcefile = ANY(%s)
    OR f.seqno IS NULL AND s.source = 'configuration file'
"""
_RULES_EDITED = """
SELECT (pg_stat_file(current_setting('hba_file'), true)).modification > pg_conf_load_time()
"""


async def other_clients(server: Server) -> list[str]:
    """One name for each session."""
    return [name for (name,) in await server.query(_OTHER_CLIENTS)]


async def is_superuser(server: Server) -> bool:
    return bool(await server.value("SHOW is_superuser") == "on")


async def pending_edits(server: Server) -> list[str]:
    """What a reload or a restart would change. Only a superuser sees what awaits a reload."""
    names = [n for (n,) in await server.query("SELECT name FROM pg_settings WHERE pending_restart")]
    if await is_superuser(server):
        if files := [name for (name,) in await server.query(_EDITED_FILES)]:
            rows = await server.query(_IN_FILES, [files])
            names += [name for name, *rest in rows if _would_change(*rest)]
        if await server.value(_RULES_EDITED):
            names.append("pg_hba.conf")
    return sorted(set(names))


def _would_change(
    written: str | None,
    error: str | None,
    now: str | None,
    unit: str | None,
    kind: str,
    source: str,
) -> bool:
    if error or written is None:
        return True
    if now is None or source not in ("default", "configuration file"):
        return False
    if kind == "bool" or (kind == "enum" and now in ("on", "off")):
        return (written.lower() in _TRUE) != (now == "on")
    if kind in ("integer", "real"):
        return not _same_amount(written, now, unit)
    return re.sub(r"\s", "", written).lower() != re.sub(r"\s", "", now).lower()


def _same_amount(written: str, now: str, unit: str | None) -> bool:
    if re.fullmatch(r"0[0-7]+", written):
        return written == now or str(int(written, 8)) == now
    found = re.fullmatch(r"\s*(-?[\d.]+(?:e[-+]?\d+)?)\s*([a-z]*)\s*", written.lower())
    if not found:
        return False
    amount = float(found[1])
    if found[2] and (base := re.fullmatch(r"(\d*)([a-z]+)", (unit or "").lower())):
        amount *= _UNITS.get(found[2], 0) / (int(base[1] or 1) * _UNITS.get(base[2], 1))
    # -1 asks the server to choose, and integers are rounded to their unit.
    return amount == -1 or abs(amount - float(now)) < (1 if found[2] else 1e-9)
