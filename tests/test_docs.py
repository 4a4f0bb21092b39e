"""The manual's examples. Those that need no server of the reader's own are really run."""

import re
import shlex

import pytest
import typer

from pgtoll.cli.main import app
from pgtoll.services import plans
from support.basics import ROOT

PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def blocks(name, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", PAGES[name].read_text())


def commands(name):
    lines = "".join(blocks(name, "sh")).replace("\\\n", " ").splitlines()
    calls = (re.search(r"(?:^|\| )pgtoll ([^|<>]*)", line) for line in lines)
    return [shlex.split(call[1], comments=True) for call in calls if call]


@pytest.mark.parametrize("name", PAGES)
def test_commands_and_options_exist(name):
    for words in commands(name):
        command = typer.main.get_command(app)
        while words and words[0] in getattr(command, "commands", ()):
            command, words = command.commands[words[0]], words[1:]
        assert not hasattr(command, "commands"), words
        command.make_context(command.name, words)


@pytest.mark.parametrize("name", PAGES)
def test_plans_are_valid(name, tmp_path):
    for text in blocks(name, "toml"):
        document = plans.from_text(text)
        if document.keys() & {"workloads", "variants"}:
            folders = re.findall(r'(?m)^folder = "([\w-]+)"', text)
            files = re.findall(r'"([\w./-]+\.sql)', text)
            for own_file in (*files, *(f"{folder}/first.sql" for folder in folders)):
                (tmp_path / own_file).parent.mkdir(exist_ok=True)
                (tmp_path / own_file).write_text("SELECT 1;\n")
            plans.write_file(plans.blank() | document, tmp_path / "plan.toml")
            plans.checked(plans.read_file(tmp_path / "plan.toml"))


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for link in re.findall(r"\]\((?!http)([^)#]+)", PAGES[name].read_text()):
        assert (PAGES[name].parent / link).exists(), link


def test_the_first_experiment_and_the_command_page_run_as_written(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (plan,) = blocks("first-experiment.md", "toml")
    (tmp_path / "indexes.toml").write_text(plan)
    printed = [cli(*words).stdout for words in commands("first-experiment.md") + commands("cli.md")]
    assert any("slower" in each for each in printed)
    assert (tmp_path / "indexes.png").read_bytes().startswith(b"\x89PNG")
