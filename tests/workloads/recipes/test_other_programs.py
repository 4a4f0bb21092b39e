"""Programs that a built-in recipe can use, and that `make test` does not install."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support.recipes import left_behind, measured, plan_of, printed, workload

pytestmark = pytest.mark.slow

VALKEY = ("valkey-server", "valkey-benchmark")


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"not on the PATH: {', '.join(missing)}")


@pytest.fixture
def install(machine, new_sshd, work_dir):
    """Gives the target a PATH with the system's programs, less some and with others."""

    def installed(without, added=()):
        (folder := work_dir.parent / "bin").mkdir(mode=0o755)
        programs = {p.name: p for each in ("/bin", "/usr/bin") for p in Path(each).iterdir()}
        programs |= {name: shutil.which(name) for name in added}
        for name in programs.keys() - set(without):
            (folder / name).symlink_to(programs[name])
        server = new_sshd(f"SetEnv PATH={folder} HOME={work_dir.parent}")
        machine.change_target(**server.fields())

    return installed


@pytest.fixture
def tree(tmp_path):
    (folder := tmp_path / "tree").mkdir()
    (folder / "hello.c").write_text("int main(void) { return 0; }\n")
    return folder


@pytest.fixture
def built(machine, work_dir, tree):
    """Builds the tree, and gives what the timed part printed."""

    def contents():
        return {path: path.read_bytes() for path in tree.rglob("*") if path.is_file()}

    def output():
        # Automake refuses a folder with quotes in its name.
        (plain := work_dir.parent / "plain").mkdir()
        machine.change_target(work_dir=str(plain))
        before = contents()
        (run,) = machine.run(plan_of(workload("build", source=str(tree))))
        assert run.primary.value == printed(r"^pgtoll: took (\S+) ms", machine.output(run))
        assert contents() == before and left_behind(plain) == []
        return measured(machine.output(run))

    return output


@needs(*VALKEY)
def test_redis_uses_valkey_where_that_is_what_there_is(machine, work_dir, install):
    install(without=("redis-server", "redis-benchmark"), added=VALKEY)

    (run,) = machine.run(plan_of(workload("redis", test="get", requests=100_000, clients=4)))

    output = machine.output(run)
    assert run.details["version"].startswith("Valkey")
    assert run.primary.value == printed(r"throughput summary: (\S+)", output)
    headings, row = measured(output).partition("(msec):\n")[2].splitlines()[:2]
    table = dict(zip(headings.split(), map(float, row.split()), strict=True))
    for name in ("avg", "p50", "p95", "p99"):
        assert run.figure(f"latency_{name}_ms").value == table[name]
    assert machine.store.series.samples(run.id) and left_behind(work_dir) == []


@needs("autoreconf", "automake")
@pytest.mark.parametrize("done", ["true", "autoreconf -i", "autoreconf -i && ./configure && make"])
def test_build_compiles_an_autoconf_tree_afresh(tree, built, done):
    (tree / "configure.ac").write_text(
        "AC_INIT([hello], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\n"
        "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n"
    )
    (tree / "Makefile.am").write_text("bin_PROGRAMS = hello\nhello_SOURCES = hello.c\n")
    subprocess.run(done, shell=True, cwd=tree, check=True, capture_output=True)

    timed = built()

    assert "-c -o hello.o hello.c" in timed and "checking" not in timed


@needs("cmake")
def test_build_compiles_a_cmake_tree_that_refuses_builds_among_its_sources(tree, built):
    (tree / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(hello C)\n"
        "if(CMAKE_SOURCE_DIR STREQUAL CMAKE_BINARY_DIR)\n"
        '  message(FATAL_ERROR "Build elsewhere")\nendif()\n'
        "add_executable(hello hello.c)\n"
    )

    timed = built()

    assert "Building C object" in timed and "Configuring done" not in timed


@pytest.mark.parametrize(
    ("files", "program"),
    [
        (["CMakeLists.txt"], "cmake"),
        (["configure.ac"], "autoconf"),
        (["Kconfig", "Kbuild"], "flex"),
    ],
)
def test_preflight_names_what_configuring_the_tree_needs(machine, install, tree, files, program):
    install(without=("cmake", "autoreconf", "flex"))
    build = workload("build", source=str(tree))
    assert "programs" not in machine.findings(plan_of(build))
    for name in files:
        (tree / name).touch()

    assert f" install {program}" in machine.findings(plan_of(build))["programs"].remedy
    assert "programs" not in machine.findings(plan_of(build | {"prepare": "true"}))
