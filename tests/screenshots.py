"""Takes the manual's pictures from a real experiment on the sandbox. Give it their folder."""

import shutil
import sys
from pathlib import Path

from benchmarks.rig import new_workspace, open_window, spin, spin_until
from pgtoll.postgres.sandbox import outer_folder
from pgtoll.services import plans

PLAN = {
    "name": "What does a synchronous commit cost?",
    "rounds": 4,
    "workloads": [
        {
            "kind": "pgbench",
            "script": "simple-update",
            "scale": 10,
            "clients": [2, 8],
            "duration_s": 10,
            "warmup_s": 2,
        }
    ],
    "variants": [
        {"name": "asynchronous", "settings": {"synchronous_commit": "off"}},
        {"name": "synchronous"},
    ],
}


def main(folder):
    folder.mkdir(exist_ok=True)
    with new_workspace() as workspace:
        plans.save(workspace, PLAN)
        with open_window(workspace) as window:
            take_all(window, folder)
        shutil.rmtree(outer_folder(workspace.home))


def take_all(window, folder):
    def take(name):
        spin(1)
        spin_until(lambda: not window.desk.worker.pending)
        window.grab().save(str(folder / f"{name}.png"))

    store = window.desk.workspace.store
    spin_until(lambda: store.snapshots.latest("sandbox"))
    take("targets")
    page = window.go("Plans")
    take("plans")
    page.summary.start.click()
    spin_until(page.dialog.start.isEnabled)
    page.dialog.start.click()
    spin_until(lambda: window.place == "Live")
    spin_until(lambda: store.runs.of(1)[7].sample_count > 7)
    take("live")
    spin_until(lambda: store.experiments.get(1).status == "completed")
    window.desk.comparison_wanted.emit([1])
    take("compare")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
