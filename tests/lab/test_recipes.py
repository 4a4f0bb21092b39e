"""Recipes under a real change of mitigations, on a target whose PostgreSQL does not answer."""

import pytest
import tomlkit

from lab.rig import MELTDOWN
from support.recipes import plan_of, workload

pytestmark = [pytest.mark.lab, pytest.mark.timeout(3600)]


def test_recipes_across_reboots(lab, tmp_path):
    lab.register("--dsn", "host=/nonexistent")
    plan = plan_of(
        workload("source-tree", files=100),
        workload("command", command=f"cat {MELTDOWN}"),
        variants=[{"name": "off", "profile": "off"}, {"name": "default", "profile": "default"}],
    )
    (tmp_path / "recipes.toml").write_text(tomlkit.dumps(plan))

    lab.cli("run", tmp_path / "recipes.toml", "--target", "lab", "--yes")

    seen = {
        job.variant: lab.store.jobs.output(job.id)["output"].decode()
        for job, *_ in lab.measured()
        if job.spec.parameters["recipe"] == "command"
    }
    assert "Vulnerable" in seen["off"] and "Mitigation: PTI" in seen["default"]
    assert len(lab.cli.json("compare", "recipes")["rows"]) == 4
    lab.assert_as_found()
