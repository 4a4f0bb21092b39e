import os
import signal
import time

import psutil
import pytest

from pgtoll.services.results import comparisons
from pgtoll.services.running import experiments
from support.basics import wait_for
from support.private import OFFERED, assert_nothing_left, postmasters, private_plan
from support.recipes import workload
from support.workloads import own_script, plan_of, use_server


def test_each_variant_has_its_own_server_restarted_in_each_round(bench, work_dir):
    # An address of its own, or it would wait for another test that names the same one.
    bench.change_target(dsn=f"host=/nowhere/{work_dir.parent.name}", system_user="no-such-user")
    settings = {"shared_buffers": "16MB", "default_transaction_read_only": True}
    variants = [{"name": "usual"}, {"name": "other", "settings": settings, "speculation": OFFERED}]
    experiment_id = bench.start(private_plan(variants, 2, {"before_each_run": ["restart"]}))
    seen = set()

    def watch():
        running = postmasters(work_dir)
        assert len(running) <= 1
        for each in running:
            try:
                seen.add((each.info["cwd"], each.username(), len(each.net_connections("inet"))))
            except psutil.NoSuchProcess:
                continue
        return bench.experiment(experiment_id).ended_at

    wait_for(watch, 180)

    assert bench.wait(experiment_id).status == "completed", bench.log(experiment_id)
    assert len({folder for folder, *_ in seen if str(folder).endswith("/data")}) == 2
    assert all(user != "root" and not ports for _, user, ports in seen)
    assert bench.log(experiment_id).count("Starting the private server") == 4
    opened = comparisons.compare(bench.workspace, [experiment_id])
    changes = {each.name: (each.after, each.intended) for each in opened.conditions.changes}
    assert changes == {
        "shared_buffers": ("16MB", True),
        "default_transaction_read_only": ("on", True),
        **{f"{name} protection": ("on", True) for name in OFFERED},
    }
    assert bench.store.snapshots.latest("db") is None
    assert_nothing_left(work_dir)


def test_preflight_refuses_what_cannot_run_and_leaves_nothing(bench, work_dir, monkeypatch):
    def blocks(plan):
        return {f.name: f.message for f in bench.propose(plan).findings if f.level == "block"}

    assert (
        "data that pgtoll loads"
        in blocks(plan_of(workload("redis"), private_server=True))["private-server"]
    )
    own = private_plan(database="shop", script=own_script("SELECT 1"))
    assert "data that pgtoll loads" in blocks(own)["private-server"]

    huge = [{"name": "a"}, {"name": "b", "settings": {"shared_buffers": "5TB"}}]
    found = blocks(private_plan(huge, scale=10**6))
    assert "2 private servers with their data" in found["disk"]
    assert "5.5 TiB of memory" in found["memory"]

    broken = [{"name": "a"}, {"name": "b", "settings": {"shared_preload_libraries": "absent"}}]
    assert "“b” does not run as asked" in blocks(private_plan(broken))["private-server"]

    bench.change_target(bin_dir="/nowhere")
    assert "was not found in /nowhere" in blocks(private_plan())["private-server"]
    assert_nothing_left(work_dir)


def test_the_own_server_counts_for_the_guards_and_is_not_touched(bench, new_postgres):
    server = new_postgres().start()
    use_server(bench, server)
    assert bench.findings(private_plan())["own-server"].level == "warn"

    server.query("SELECT pg_create_physical_replication_slot('standby')")
    finding = bench.findings(private_plan())["replication-slots"]
    assert finding.blocks() and "would load its machine" in finding.message
    assert server.query("SELECT count(*) FROM pg_database WHERE datname ~ 'pgtoll'") == [(0,)]


@pytest.mark.parametrize("ending", ["stop", "silence"])
def test_a_killed_runner_leaves_no_server_or_folder(bench, work_dir, ending):
    experiment_id = bench.start(private_plan(head={"slice_s": 1}, duration_s=600, rate=20))
    bench.wait_for_samples(experiment_id)
    os.kill(bench.experiment(experiment_id).runner_pid, signal.SIGKILL)
    assert bench.wait(experiment_id).status == "interrupted"
    assert len(postmasters(work_dir)) == 2

    if ending == "stop":
        experiments.stop(bench.workspace, experiment_id)
        assert bench.wait(experiment_id).status == "stopped"
        assert {run.status for run in bench.runs(experiment_id)} == {"stopped"}
        assert_nothing_left(work_dir)
    else:
        (folder,) = work_dir.glob("pgtoll-servers-*")
        (folder / "deadline").write_text("0\n")
        # It would look again within 15 s.
        for sleep in psutil.Process(int((folder / "watcher.pid").read_text())).children():
            sleep.kill()
        assert_nothing_left(work_dir, but=["pgtoll.lock"])


@pytest.mark.slow
def test_resume_after_the_watcher_has_removed_everything(bench, work_dir, cli):
    bench.change_target(lease_grace_s=10)
    experiment_id = bench.start(private_plan(rounds=2, head={"slice_s": 1}, duration_s=3))
    bench.wait_for_samples(experiment_id)
    os.kill(bench.experiment(experiment_id).runner_pid, signal.SIGKILL)
    wait_for(lambda: not list(work_dir.glob("pgtoll-*")), 200)

    cli("resume", experiment_id, status=1)
    assert cli.json("retry", experiment_id)["status"] == "completed"
    done = [(run.round, run.variant) for run in bench.runs(experiment_id) if run.counts]
    assert sorted(done) == [(1, "small"), (1, "usual"), (2, "small"), (2, "usual")]
    assert_nothing_left(work_dir)


@pytest.mark.slow
def test_links_cut_at_any_moment_lose_no_run(bench, proxy, work_dir):
    experiment_id = bench.start(private_plan(rounds=4, head={"slice_s": 1}, duration_s=2))
    cuts = 0
    while (now := bench.experiment(experiment_id)).status in ("queued", "running"):
        time.sleep(1.3 + cuts % 5 * 0.45)
        proxy.cut()
        cuts += 1

    assert now.status == "completed", bench.log(experiment_id)
    assert [(run.status, run.sample_count) for run in bench.runs(experiment_id)] == [
        ("completed", 2)
    ] * 8
    assert cuts > 5
    assert_nothing_left(work_dir)
