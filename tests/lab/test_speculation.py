"""Per-process protections on a real kernel that offers, forces or lacks them."""

import json

import pytest

from lab import image
from lab.guest import ONE_CPU, Guest
from pgtoll.services.planning import plans

pytestmark = [pytest.mark.lab, pytest.mark.timeout(3600)]
CPU = "Nehalem,+spec-ctrl,+stibp,+ssbd,+md-clear,x-force-features=on"
STATES = {
    "default": ("conditional enabled", "thread vulnerable"),
    "indirect-branch": ("conditional disabled", "thread vulnerable"),
    "store-bypass": ("conditional enabled", "thread mitigated"),
}


def boot_with(guest, arguments):
    boot_id = guest.run("cat /proc/sys/kernel/random/boot_id")
    guest.run(
        'sudo kexec -s -l "/boot/vmlinuz-$(uname -r)" --initrd="/boot/initrd.img-$(uname -r)" '
        f'--command-line="root=/dev/vda1 ro console=ttyS0 quiet {arguments}"\n'
        "sudo systemd-run --on-active=1 --timer-property=AccuracySec=1ms systemctl kexec"
    )
    guest.wait_until(f'[ "$(cat /proc/sys/kernel/random/boot_id)" != {boot_id} ]')


def test_offered_forced_and_absent(cli, workspace, tmp_path):
    plan = plans.presets()["hardening"] | {"rounds": 1}
    plan["workloads"][0] |= {"scale": 1, "duration_s": 2}
    plans.write_file(plan, adapting := tmp_path / "adapting.toml")
    plans.write_file(plan | {"adapt": False}, firm := tmp_path / "firm.toml")
    with Guest(image.folder(), tmp_path / "guest", options=("-cpu", CPU, *ONE_CPU)) as guest:
        cli("target", "add", "lab", *guest.target_options)
        guest.wait_until("psql -d lab -c SELECT")

        experiment_id = cli.json("run", adapting, "--target", "lab")["experiment"]
        for job in workspace.store.jobs.of(experiment_id):
            for each in (job.snapshot_before_id, job.snapshot_after_id):
                states = workspace.store.snapshots.get(each).speculation
                assert tuple(states.values()) == STATES[job.variant]
        assert len(workspace.store.jobs.of(experiment_id)) == 3
        assert guest.run("ls /var/tmp | grep pgtoll || true") == ""

        for arguments, reason in (
            ("spectre_v2_user=on spec_store_bypass_disable=on", "is already on"),
            ("mitigations=off", "does not let a process"),
        ):
            boot_with(guest, arguments)
            for path, name in ((firm, "speculation"), (adapting, "nothing-to-compare")):
                done = cli("run", path, "--target", "lab", "--dry-run", "--json", status=1)
                blocks = [f for f in json.loads(done.stdout)["findings"] if f["name"] == name]
                assert sum(each["message"].count(reason) for each in blocks) == 2
        assert guest.run("ls /var/tmp | grep pgtoll || true") == ""
