import re
import subprocess
from pathlib import Path

import click
import pytest

from dolor.cli import main as dolor
from dolor_tools.cli import main as dolor_tools
from tests.support.fakes.rig import program

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_within_the_project_resolves(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(page, link)] == []


def test_every_test_that_holds_a_hazard_exists():
    named = set(re.findall(r"`(test_\w+)`", prose(ROOT / "docs" / "hazards.md")))
    source = "\n".join(file.read_text("utf-8") for file in ROOT.glob("tests/**/test_*.py"))
    assert named
    assert named - set(re.findall(r"def (test_\w+)", source)) == set()


def unknown_words(line):
    """Return the subcommands and options of a command line that the program does not have."""
    name, *words = line.partition(" #")[0].split()
    command, unknown = {"dolor": dolor, "dolor-tools": dolor_tools}[name], []
    is_value = False
    for word in words:
        options = {flag: option for option in command.params for flag in option.opts}
        if word.startswith("--"):
            unknown += [word] * (word not in {*options, "--help"})
        elif isinstance(command, click.Group) and not is_value:
            command = command.get_command(click.Context(command), word)
            if command is None:
                return [word]
        is_value = word in options and not getattr(options[word], "is_flag", True)
    return unknown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_that_a_page_names_exists(page):
    start = r"(?:^(?:\w*\$ )?(?:sudo (?:-u dolor )?)?)"
    fenced = "\n".join(re.findall(r"```.*?```", page.read_text("utf-8"), re.DOTALL))
    lines = re.findall(start + r"(dolor(?:-tools)? .*)", fenced, re.MULTILINE)
    lines += re.findall(r"`(?:sudo )?(dolor(?:-tools)? [^`]*)`", prose(page))
    assert {line: words for line in lines if (words := unknown_words(line))} == {}


def test_a_misspelt_command_or_option_would_be_noticed():
    assert unknown_words("dolor ward --config FILE enroll") == ["enroll"]
    assert unknown_words("dolor ward --config FILE enrol --rol bridge") == ["--rol"]


def test_the_contributors_commands_reach_the_tests_and_linters_that_they_promise():
    """A suite cannot run itself, so make only says what it would run."""
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    planned = {
        target: subprocess.check_output(
            [program("make"), "-n", target, "DATA=x"], cwd=ROOT
        ).decode()
        for target in re.findall(r"(?:\$ |`)make (\w+)", text)
    }
    assert "pytest" in planned["test"] and "mypy" in planned["lint"]
    quick = re.findall(r" (tests/\S+)", planned["quick"])
    assert quick and all((ROOT / path).exists() for path in quick)
