"""The BIOS guest, booted by kexec."""

import pytest

from lab.rig import MELTDOWN

pytestmark = [pytest.mark.lab, pytest.mark.timeout(3600)]

OFF = {"off": {"kernel_args": "mitigations=off"}}


@pytest.fixture
def kind():
    return "bios-with-smt"


def test_another_kernel_with_a_profile_less_memory_and_a_setting(lab):
    lab.register("--boot-method", "kexec")
    older = lab.guest.run("ls -v /boot/vmlinuz-* | head -n 1").partition("-")[2]
    assert older != lab.guest.run("uname -r")
    switches = {"kernel": older, "profile": "only-pti", "kernel_args": "mem=700M nosmt"}
    lab.run({"all": switches | {"settings": {"shared_buffers": "32MB"}}})

    [(_, seen, _)] = lab.measured()
    assert seen.kernel.release == older
    assert seen.vulnerabilities["meltdown"].state == "mitigated"
    assert seen.vulnerabilities["spectre_v2"].state == "vulnerable"
    assert seen.memory_bytes < 700 * 2**20
    assert seen.cpu.count == 1
    assert seen.postgres.settings["shared_buffers"] == "32MB"
    assert "BOOT_IMAGE=" not in seen.kernel.cmdline and "panic=10" in seen.kernel.cmdline
    assert "by_kexec" in lab.warning_codes()["all"]


def test_an_argument_that_the_kernel_ignores_is_not_measured(lab):
    lab.register("--boot-method", "kexec")
    arguments = "mitigations=auto,no_user_kernel mds=off no_such_argument=1"
    lab.run({"vector": {"kernel_args": arguments}}, status=1)
    assert "names no attack vectors" in lab.experiment.activity
    assert "no_such_argument=1 did not take effect" in lab.experiment.activity
    assert "mds=off did not" not in lab.experiment.activity
    assert not lab.measured()


def test_a_killed_runner_and_then_target_restore(lab):
    lab.register("--boot-method", "kexec")
    lab.run(OFF, "--detach", duration_s=600)
    lab.wait_for_log("Round 1 of 1")
    lab.kill_runner()
    assert lab.guest.run(f"cat {MELTDOWN}") == "Vulnerable"
    assert lab.guest.run("stat -c '%U %a' /var/lib/pgtoll/restore.sh") == "root 700"
    assert "mitigations=off" in lab.cli("target", "list").stderr
    assert "restore" in lab.cli("target", "remove", "lab", "--yes", status=2).stderr.lower()

    lab.cli("target", "restore", "lab", "--yes")
    lab.assert_as_found_but_for("/var/tmp/pgtoll")
    assert lab.cli.json("target", "list")[-1]["unrestored"] == []
    lab.cli("stop", "lab")
