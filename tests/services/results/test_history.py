import pytest

from pgtoll.model.errors import InputError
from pgtoll.model.history import IMPORTED, ExperimentFilter, RunFilter
from pgtoll.model.run import Case
from pgtoll.services.results import comparisons, history
from support.results import Results, study, tps


@pytest.fixture
def three(workspace):
    Results(workspace, "Über 100% load", target="db1", tags=["kernel"]).run("off", 1, tps(1))
    Results(workspace, "jit", ["no_jit"], "failed", target="db2", notes="Asked for by Finance")
    Results(workspace, "old", tags=["Größe", "kernel 6"]).run("off", 1, tps(1), Case("redis get"))


@pytest.mark.parametrize(
    ("wanted", "ids"),
    [
        (ExperimentFilter(), [3, 2, 1]),
        (ExperimentFilter("über LOAD"), [1]),
        (ExperimentFilter("%"), [1]),
        (ExperimentFilter("_"), [2]),
        (ExperimentFilter("finance db2"), [2]),
        (ExperimentFilter("finance db1"), []),
        (ExperimentFilter("größe"), [3]),
        (ExperimentFilter("REDIS"), [3]),
        (ExperimentFilter("3"), [3]),
        (ExperimentFilter("\" [ ' ;"), []),
        (ExperimentFilter(status="failed"), [2]),
        (ExperimentFilter(target="db1"), [1]),
        (ExperimentFilter(target=IMPORTED), [3]),
        (ExperimentFilter(tag="kernel"), [1]),
    ],
)
def test_search_and_filters(workspace, three, wanted, ids):
    assert [each.id for each in history.search(workspace, wanted)] == ids


def test_pages_follow_each_other(workspace, three):
    first = history.search(workspace, ExperimentFilter(), limit=2)
    rest = history.search(workspace, ExperimentFilter(), first[-1], limit=2)
    assert [each.id for each in first + rest] == [3, 2, 1]
    first = history.search(workspace, ExperimentFilter(), limit=2, pinned_id=1)
    rest = history.search(workspace, ExperimentFilter(), first[-1], limit=2, pinned_id=1)
    assert [each.id for each in first + rest] == [1, 3, 2]
    experiment_id, runs = study(workspace, {"off": 1, "pti": 0.9}), []
    wanted = RunFilter(variant="pti")
    while page := history.page_of_runs(workspace, experiment_id, wanted, *runs[-1:], limit=2):
        runs += page
    assert [(run.variant, run.round) for run in runs] == [("pti", n) for n in range(1, 6)]


def test_describing_changes_only_what_is_given(workspace, three):
    changed = history.describe(workspace, 2, " new  name ", "a, b ,a,,")
    assert (changed.name, changed.tags) == ("new name", ("a", "b"))
    assert changed.notes == "Asked for by Finance"
    assert history.targets_and_tags(workspace) == (
        ["db1", "db2"],
        ["a", "b", "Größe", "kernel", "kernel 6"],
    )
    with pytest.raises(InputError, match="needs a name"):
        history.describe(workspace, 2, " ")


def test_an_excluded_run_leaves_the_comparison_until_it_is_included(workspace):
    experiment_id = study(workspace, {"off": 1, "pti": 0.9})

    def pairs():
        return comparisons.compare(workspace, [experiment_id]).comparison.rows[0].estimate.n

    with pytest.raises(InputError, match="Say why"):
        history.exclude(workspace, [1], " ")
    with pytest.raises(InputError, match="no run 99"):
        history.exclude(workspace, [1, 99], "A backup ran")
    assert pairs() == 5
    history.exclude(workspace, [1], "A backup ran")
    assert pairs() == 4
    history.include(workspace, [1])
    assert pairs() == 5


def test_deleting_takes_everything_but_spares_what_is_running(workspace):
    done, running = study(workspace, {"off": 1}), Results(workspace, status="running").id
    run = workspace.store.runs.of(done)[0]
    with pytest.raises(InputError, match="Stop it"):
        history.delete(workspace, [done, running])
    assert history.samples(workspace, run)
    with pytest.raises(InputError, match="Stop it"):
        history.delete(workspace, [Results(workspace, status="interrupted", target="sandbox").id])
    history.delete(workspace, [done, Results(workspace, status="interrupted", target="gone").id])
    assert history.samples(workspace, run) == []
    assert [each.id for each in workspace.store.experiments.all()] == [running + 1, running]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_long_file_shows_its_start_and_its_end(encoding):
    text = history.excerpt(("first\n" + "middle\n" * 999 + "last\n").encode(encoding), 200)
    assert text.startswith("first\nmiddle\n")
    assert text.endswith("\nmiddle\nlast\n")
    assert "not shown" in text
    assert len(text) < 300


def test_the_previous_experiment_has_the_same_variants_if_any_has(workspace):
    def previous_of_new(variant, name="nightly", target="db1", status="completed"):
        new = Results(workspace, name, [variant], status, target=target)
        return history.overview(workspace, new.id).previous_id

    assert previous_of_new("größer") is None
    assert previous_of_new("renamed") == 1
    assert previous_of_new("größer", status="failed") == 1
    assert previous_of_new("größer", target="db2") is None
    assert previous_of_new("größer", name="other") is None
    assert previous_of_new("größer") == 1
    assert previous_of_new("größer") == 6
    assert previous_of_new("third") == 7
    assert history.overview(workspace, 1).previous_id is None


def test_details_are_shown_in_words(workspace):
    details = {"tps_formula": "before 14", "bound_by": "io", "cpu_steal_percent": 2.5, "rows": 3}
    (results := Results(workspace, "one")).run("off", 1, tps(1), details=details)
    (run,) = workspace.store.runs.of(results.id)
    assert history.detail_cells(run) == [
        ("TPS counted as by pgbench", "before 14"),
        ("Limited by", "I/O"),
        ("CPU taken by the hypervisor", "2.5 %"),
        ("Rows", "3"),
    ]
