"""pgtoll really reboots the guest. The `lab` fixture checks that it ends as it began."""

import pytest

from lab.rig import MELTDOWN, STARTED

pytestmark = [pytest.mark.lab, pytest.mark.timeout(3600)]

OFF = {"off": {"kernel_args": "mitigations=off"}}
BOOTED_BY_GRUB = "BOOT_IMAGE="


@pytest.mark.parametrize("method", ["grub", "kexec"])
def test_three_variants_over_two_rounds(lab, method):
    lab.register("--boot-method", method)
    first_boot = lab.boot_id()
    lab.run({"default": {}, "no pti": {"kernel_args": "pti=off"}, **OFF}, rounds=2)

    expected = {
        "default": ("mitigated", "mitigated"),
        "no pti": ("vulnerable", "mitigated"),
        "off": ("vulnerable", "vulnerable"),
    }
    measured = lab.measured()
    assert sorted(job.variant for job, *_ in measured) == sorted(2 * list(expected))
    for job, before, after in measured:
        states = tuple(before.vulnerabilities[name].state for name in ("meltdown", "spectre_v2"))
        assert states == expected[job.variant]
        assert ("pti" in before.cpu.flags) == (job.variant == "default")
        assert before == after
        assert "panic=10" in before.kernel.cmdline
        assert (BOOTED_BY_GRUB in before.kernel.cmdline) == (method == "grub")
    assert len({first_boot, *(job.boot_id for job, *_ in measured), lab.boot_id()}) == 8
    assert len(lab.cli.json("compare", "lab")["rows"]) == 2


@pytest.mark.parametrize("method", ["grub", "kexec"])
def test_another_kernel_with_a_profile_less_memory_and_a_setting(lab, method):
    lab.register("--boot-method", method)
    older = lab.guest.run("ls -v /boot/vmlinuz-* | head -n 1").partition("-")[2]
    assert older != lab.guest.run("uname -r")
    # Someone else's entry, which must survive.
    lab.guest.run("echo 'menuentry own { true; }' | sudo tee /boot/grub/custom.cfg")
    lab.note_state()
    switches = {"kernel": older, "profile": "only-pti", "kernel_args": "mem=700M nosmt"}
    lab.run({"all": switches | {"settings": {"shared_buffers": "32MB"}}})

    [(_, seen, _)] = lab.measured()
    assert seen.kernel.release == older
    assert seen.vulnerabilities["meltdown"].state == "mitigated"
    assert seen.vulnerabilities["spectre_v2"].state == "vulnerable"
    assert seen.memory_bytes < 700 * 2**20
    assert seen.cpu.count == 1
    assert seen.postgres.settings["shared_buffers"] == "32MB"


def test_an_entry_that_cannot_boot(lab):
    lab.run({"no root": {"kernel_args": "root=/dev/vda9 rootdelay=1"}}, status=1)
    assert "did not boot" in lab.experiment.activity
    assert "/dev/vda9 does not exist" in lab.guest.console.read_text(errors="replace")
    assert not lab.measured()


def test_an_argument_that_the_kernel_ignores_is_not_measured(lab):
    lab.register("--boot-method", "kexec")
    lab.run({"vector": {"kernel_args": "mitigations=auto,no_user_kernel"}}, status=1)
    assert "did not take effect" in lab.experiment.activity
    assert not lab.measured()


def test_a_killed_runner_and_then_target_restore(lab):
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


def test_the_lease_alone_restores_and_resume_applies_the_variant_again(lab):
    lab.register("--lease-grace", "90")
    first_boot = lab.boot_id()
    lab.run({"off": OFF["off"] | {"settings": {"shared_buffers": "32MB"}}}, "--detach")
    lab.wait_for_log("to come back")
    lab.kill_runner()

    assert lab.guest.wait_until(f"grep Vulnerable {MELTDOWN}")
    lab.guest.wait_until(f"grep PTI {MELTDOWN}; sudo grep Restored. /var/lib/pgtoll/log; {STARTED}")
    assert "The lease has expired" in lab.guest.run("sudo cat /var/lib/pgtoll/log")
    lab.guest.wait_until("! sudo test -e /var/lib/pgtoll/armed")
    assert lab.boot_id() != first_boot
    lab.assert_as_found_but_for("/var/lib/pgtoll", "/var/tmp/pgtoll")

    lab.cli("resume", "lab", "--yes")
    [(_, seen, _)] = lab.measured()
    assert seen.vulnerabilities["meltdown"].state == "vulnerable"
    assert seen.postgres.settings["shared_buffers"] == "32MB"


def test_stop_while_the_machine_is_down(lab):
    lab.run(OFF, "--detach")
    lab.wait_for_log("to come back")
    lab.cli("stop", "lab")
    assert lab.experiment.status == "stopped"
    assert not lab.measured()


def test_preflight_blocks_and_changes_nothing(lab):
    def refusal(variants=OFF):
        return lab.run(variants, status=1).stderr

    first_boot = lab.boot_id()
    assert "[mem]" in refusal({"small": {"kernel_args": "mem=300M"}})
    assert "[kernel]" in refusal({"absent": {"kernel": "4.15.0-none"}})

    menu = "/boot/grub/grub.cfg"
    lab.guest.run(f"sudo cp -p {menu} /tmp/menu; sudo sed -i 's/ quiet/ quiet nosmt/' {menu}")
    assert "only the default entry has nosmt" in refusal()
    lab.guest.run(f"""sudo sed -i 's/set default="0"/set default="1>2"/' {menu}""")
    assert "is running, and the default entry is" in refusal()
    lab.guest.run(f"sudo cp -p /tmp/menu {menu}")

    options = [each for each in lab.guest.target_options if each != "--allow-reboot"]
    lab.cli("target", "add", "lab", "--replace", *options)
    assert "[allow-reboot]" in refusal()
    assert lab.boot_id() == first_boot
