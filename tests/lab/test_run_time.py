"""Switches that need no boot, on a real kernel and a PostgreSQL that systemd runs."""

import pytest

pytestmark = [pytest.mark.lab, pytest.mark.timeout(1800)]

AUTO_CONF = "/var/lib/postgresql/15/main/postgresql.auto.conf"


@pytest.fixture
def kind():
    return "bios-with-smt"


def test_smt_off_and_sysctls(lab):
    first_boot = lab.boot_id()
    sysctls = {"vm.swappiness": 1, "vm.dirty_bytes": 2**24}
    witness = {"apply": "true", "restore": "true", "verify": "grep -x 1 /proc/sys/vm/swappiness"}
    lab.run({"on": {}, "off": {"smt": "off", "sysctls": sysctls, "commands": witness}}, rounds=2)
    seen = [(job.variant, each.cpu.smt_active, each.cpu.count) for job, each, _ in lab.measured()]
    assert sorted(seen) == 2 * [("off", False, 1)] + 2 * [("on", True, 2)]
    assert lab.boot_id() == first_boot


def test_a_setting_with_which_postgres_cannot_start(lab):
    lab.guest.run(f"echo '# Mine.' | sudo tee -a {AUTO_CONF}; sudo chmod 640 {AUTO_CONF}")
    lab.note_state()
    dry_run = lab.run({"huge": {"settings": {"shared_buffers": "500GB"}}}, "--dry-run")
    assert "systemctl start postgresql@15-main.service" in dry_run.stdout

    lab.run({"huge": {"settings": {"shared_buffers": "500GB"}}}, status=1)
    assert "could not map anonymous shared memory" in lab.experiment.activity
    assert not lab.measured()


def test_the_lease_outlives_a_reboot_that_pgtoll_did_not_ask_for(lab):
    lab.register("--lease-grace", "30")
    lab.run({"small": {"settings": {"shared_buffers": "32MB"}}}, "--detach", duration_s=600)
    lab.wait_for_log("Round 1 of 1")
    lab.kill_runner()
    assert lab.guest.run("psql -XAtc 'SHOW shared_buffers'") == "32MB"
    lab.guest.run("sudo systemd-run --on-active=1 systemctl reboot")

    lab.guest.wait_until("psql -XAtc 'SHOW shared_buffers' | grep 128MB")
    lab.cli("stop", "lab")
