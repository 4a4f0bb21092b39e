"""Boots of the BIOS guest that end before anything is measured."""

import pytest

pytestmark = [pytest.mark.lab, pytest.mark.timeout(3600)]


def test_an_entry_that_cannot_boot(lab):
    lab.run({"no root": {"kernel_args": "root=/dev/vda9 rootdelay=1"}}, status=1)
    assert "did not boot" in lab.experiment.activity
    assert "/dev/vda9 does not exist" in lab.guest.console.read_text(errors="replace")
    assert not lab.measured()


def test_stop_while_the_machine_is_down(lab):
    lab.run({"off": {"kernel_args": "mitigations=off"}}, "--detach")
    lab.wait_for_log("to come back")
    lab.cli("stop", "lab")
    assert lab.experiment.status == "stopped"
    assert not lab.measured()
