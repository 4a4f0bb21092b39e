"""The BIOS guest, booted by GRUB. The `lab` fixture checks that it ends as it began."""

import pytest

from lab.once import check_one_boot_and_the_lease

pytestmark = [pytest.mark.lab, pytest.mark.timeout(3600)]

OFF = {"off": {"kernel_args": "mitigations=off"}}


def test_one_boot_the_lease_and_resume(lab):
    # Someone else's entry, which must survive.
    lab.guest.run("echo 'menuentry own { true; }' | sudo tee /boot/grub/custom.cfg")
    lab.note_state()
    check_one_boot_and_the_lease(lab, "GRUB")

    lab.cli("resume", "lab", "--yes")
    [(_, seen, _)] = lab.measured()
    assert seen.vulnerabilities["meltdown"].state == "vulnerable"
    assert seen.postgres.settings["shared_buffers"] == "32MB"
    assert lab.warning_codes()["off"].isdisjoint({"by_kexec", "unconfirmed_arguments"})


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
    assert "and the default entry is" in refusal()
    lab.guest.run(f"sudo cp -p /tmp/menu {menu}")

    options = [each for each in lab.guest.target_options if each != "--allow-reboot"]
    lab.cli("target", "add", "lab", "--replace", *options)
    assert "[allow-reboot]" in refusal()
    assert lab.boot_id() == first_boot
