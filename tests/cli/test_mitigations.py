from pgtoll.hosts.probe import probe_tree
from support.basics import shared_data

HOSTS = shared_data("hosts")
ON, OFF = HOSTS / "intel-i5-8250u-on", HOSTS / "intel-i5-8250u-off"


def test_probe_reads_a_capture(cli):
    assert cli.json("probe", "--root", ON)["vulnerabilities"]["meltdown"] == {
        "state": "mitigated",
        "text": "Mitigation: PTI",
        "parts": ["PTI"],
        "cves": ["CVE-2017-5754"],
        "switch": "nopti",
    }
    assert "Switched off by: nopti" in cli("probe", "--root", ON, "--explain").stdout
    assert "does not mean safe" in cli("probe", "--root", HOSTS / "power7-pseries-2011").stdout
    assert "either a target" in cli("probe", status=2).stderr


def test_diff_and_matrix_use_the_stored_snapshots(cli, workspace):
    cli("target", "add", "db")
    for root in (ON, OFF):
        workspace.store.snapshots.add(probe_tree(root), "db")
    changes = {each["name"]: each["after"] for each in cli.json("diff", "db~1", "db")}
    assert changes["meltdown"] == "Vulnerable"
    assert cli.json("diff", "db", OFF) == []
    assert "is db~1" in cli("diff", "db~2", "db", status=2).stderr
    states = cli.json("matrix")
    assert (states["db"]["meltdown"], states["sandbox"]["meltdown"]) == ("vulnerable", "unknown")


def test_profiles_say_why_they_do_not_matter(cli):
    found = {each["name"]: each for each in cli.json("profiles", "--root", ON)}
    assert found["all-but-pti"]["arguments"] == ["nopti"] and not found["all-but-pti"]["pointless"]
    assert "processes that ask" in found["only-store-bypass"]["pointless"]
