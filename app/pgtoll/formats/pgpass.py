"""Looks a password up in the text of a .pgpass file, by libpq's rules."""

import re

_FIELD = r"((?:\\.|[^:\\])*)"
_LINE = re.compile(":".join([_FIELD] * 5))


def find_password(text: str, host: str, port: int, database: str, user: str) -> str | None:
    hosts = (host, "localhost") if host.startswith("/") else (host,)
    for line in text.removeprefix("\ufeff").splitlines():
        if line.startswith("#") or not (found := _LINE.match(line)):
            continue
        *patterns, password = found.groups()
        wanted = (hosts, (str(port),), (database,), (user,))
        if all(p == "*" or _plain(p) in w for p, w in zip(patterns, wanted, strict=True)):
            return _plain(password)
    return None


def _plain(field: str) -> str:
    return re.sub(r"\\(.)", r"\1", field)
