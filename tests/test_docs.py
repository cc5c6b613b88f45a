"""The manual's examples run, its links lead somewhere, and it names every command and function."""

import re
import shlex
from pathlib import Path

import pytest

import hipviewer
from hipviewer.cli.app import command_names

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
TEXT = {name: path.read_text(encoding="utf-8") for name, path in PAGES.items()}


def blocks(name, *languages):
    return re.findall(rf"^```({'|'.join(languages)})\n(.*?)^```", TEXT[name], re.MULTILINE | re.DOTALL)


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "python", "console")])
def test_examples_run(name, cli, tmp_path, monkeypatch):
    """Blocks marked `python` or `console` run in order. Other blocks need the reader's own files."""
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in blocks(name, "python", "console"):
        if language == "python":
            exec(compile(code, name, "exec"), names)
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            outcome = cli(*arguments)
            assert (program, outcome.status) == ("hipviewer", 0), f"{line}\n{outcome.err}"


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", TEXT[name]):
        path = PAGES[name].parent / target if target else PAGES[name]
        assert path.exists() and (not anchor or anchor in anchors(path)), f"{target}#{anchor}"


def test_every_command_and_name_is_documented():
    assert [name for name in command_names() if f"hipviewer {name}" not in TEXT["docs/commands.md"]] == []
    assert [name for name in hipviewer.__all__ if f"`{name}`" not in TEXT["docs/api.md"]] == []


@pytest.mark.parametrize("command", command_names())
def test_the_options_in_examples_exist(command, cli):
    """Most examples need the reader's own files, and cannot be run."""
    examples = re.findall(rf"hipviewer {command} ([^`#\n]*)", "\n".join(TEXT.values()))
    shown = {option for example in examples for option in re.findall(r"(?<![\w-])--?[a-z][a-z-]*", example)}
    assert shown <= set(re.findall(r"--?[a-z][a-z-]*", cli(command, "--help").out))
