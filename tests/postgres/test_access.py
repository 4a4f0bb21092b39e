"""Each way of reaching PostgreSQL carries a whole run, not only a query."""

import asyncio
import getpass
import subprocess

import psutil
import pytest

from pgtoll.model.errors import NeedsAnswerError, PgtollError
from pgtoll.postgres.server import literal
from pgtoll.services import answers, connection_test, targets
from support.accounts import PASSWORD
from support.postgres import Postgres
from support.servers import quick_plan

RULES = """
local all postgres peer map=owner
local all nobody peer
host all locked 127.0.0.1/32 scram-sha-256
hostssl all secure 127.0.0.1/32 trust
host all secure 127.0.0.1/32 reject
"""


@pytest.fixture(scope="module")
def postgres():
    server = Postgres(hba=RULES, ssl="on")
    key, certificate = server.data / "server.key", server.folder / "server.crt"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True)
    server.own(key)
    server.configure(ssl_cert_file=certificate)
    (server.data / "pg_ident.conf").write_text(
        f"owner {getpass.getuser()} postgres\nowner postgres postgres\n"
    )
    server.start()
    for role in ("locked", "secure"):
        server.query(f"CREATE ROLE {role} LOGIN CREATEDB PASSWORD {literal(PASSWORD)}")
    yield server
    server.remove()


def over_tcp(postgres, user, more=""):
    return f"host=localhost port={postgres.port} user={user} dbname=postgres {more}"


def test_peer_authentication_without_forwarding_and_under_fish(bench, postgres, new_accounts):
    server = new_accounts("DisableForwarding yes", shells={"dba": "fish"})
    # PostgreSQL runs outside the namespace, and must find the same name for the user's id.
    nobody = "nobody:x:65534:65534"
    passwd = server.etc / "passwd"
    lines = [each for each in passwd.read_text().splitlines() if not each.startswith("nobody:")]
    with passwd.open("r+") as file:
        file.write("\n".join(lines).replace("dba:x:61000:61000", nobody) + "\n")
        file.truncate()
    postgres.query("CREATE ROLE nobody LOGIN CREATEDB")
    dsn = f"host={postgres.folder} port={postgres.port}"
    bench.change_target(dsn=dsn, **server.login("nobody"))
    bench.run(quick_plan())
    owners = postgres.query(
        "SELECT datdba::regrole::text FROM pg_database WHERE datname ~ 'pgtoll'"
    )
    assert ("nobody",) in owners


def test_another_system_user_through_sudo(bench, postgres, new_accounts, work_dir):
    server = new_accounts(sudoers="dba ALL=(postgres) /bin/sh")
    bench.change_target(**server.login())
    with pytest.raises(PgtollError, match="set the target's system user"):
        bench.propose(quick_plan())

    bench.change_target(system_user="postgres")
    with pytest.raises(NeedsAnswerError) as asked:
        bench.propose(quick_plan())
    answers.give(bench.workspace, asked.value.question, PASSWORD)
    proposal = bench.propose(quick_plan(), with_commands=True)
    assert proposal.sudoers_rules == ("dba ALL=(postgres) /bin/sh",)
    bench.run(quick_plan())
    assert list(work_dir.iterdir()) == []


def test_password_is_asked_for_until_it_is_right(bench, postgres, monkeypatch):
    # This computer's environment is not the target's.
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    monkeypatch.setenv("PGOPTIONS", "-c nonsense=1")
    bench.change_target(dsn=over_tcp(postgres, "locked"))
    for secret, prompt in (("wrong", "Database password of locked"), (PASSWORD, "refused")):
        with pytest.raises(NeedsAnswerError, match=prompt) as asked:
            bench.propose(quick_plan())
        answers.give(bench.workspace, asked.value.question, secret)
    bench.run(quick_plan())


def test_pgpass_on_the_target(bench, postgres, new_sshd):
    server = new_sshd()
    escaped = PASSWORD.replace("\\", "\\\\")
    (server.folder / ".pgpass").write_text(f"*:*:*:other:no\nlocalhost:*:*:locked:{escaped}\n")
    (server.folder / ".pgpass").chmod(0o600)
    bench.change_target(dsn=over_tcp(postgres, "locked"), **server.fields())
    bench.run(quick_plan())


def test_tls_is_verified_against_the_name_as_the_target_knows_it(bench, postgres):
    tls = f"sslmode=verify-full sslrootcert={postgres.folder}/server.crt"
    bench.change_target(dsn=over_tcp(postgres, "secure", tls))
    bench.run(quick_plan())
    bench.change_target(dsn=over_tcp(postgres, "secure", tls + " host=127.0.0.1"))
    with pytest.raises(PgtollError, match="does not match host name"):
        bench.propose(quick_plan())


@pytest.mark.parametrize("has_load_host", [False, True])
def test_managed_database_never_shows_the_load_hosts_mitigations(
    bench, postgres, sshd, has_load_host
):
    load_host = sshd.address if has_load_host else None
    bench.change_target(
        ssh=None, managed=True, load_host=load_host, dsn=over_tcp(postgres, "secure")
    )
    (run,) = bench.run(quick_plan())
    before = bench.store.snapshots.get(bench.store.jobs.get(run.job_id).snapshot_before_id)
    for snapshot in (before, asyncio.run(targets.probe(bench.workspace, "db"))):
        assert (snapshot.vulnerabilities, snapshot.cpu.model) == ({}, None)
        assert snapshot.postgres.version
    restart = {"name": "big", "settings": {"shared_buffers": "64MB"}}
    assert bench.propose(quick_plan(variants=[restart])).blocks(())


def test_load_host_generates_the_load(bench, postgres, sshd, new_sshd):
    loader = new_sshd()
    loader.authorized_keys.write_text(sshd.authorized_keys.read_text())
    loader.known_hosts.write_text(loader.known_line() + sshd.known_line())
    bench.change_target(load_host=loader.address, known_hosts=str(loader.known_hosts))
    checks = asyncio.run(connection_test.test(bench.workspace, bench.target))
    assert {check.name: check.state for check in checks}["Load host"] == "passed"

    experiment_id = bench.start(quick_plan(duration_s=3))
    bench.wait_for_samples(experiment_id)
    (pgbench, *_) = [p for p in psutil.process_iter(["name", "cmdline"]) if is_ours(p, postgres)]
    assert pgbench.environ()["SSH_CONNECTION"].endswith(str(loader.port))
    assert bench.wait(experiment_id).status == "completed"


def is_ours(process, postgres):
    return process.info["name"] == "pgbench" and str(postgres.port) in str(process.info["cmdline"])
