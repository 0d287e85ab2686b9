"""The manual stays true: its code runs, its commands parse, its links lead somewhere, and the reference is whole."""

import argparse
import inspect
import re
import shlex
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import kindag
from kindag.cli.program import build_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page, *languages):
    return [token for token in tokens(page) if token.type == "fence" and token.info.strip() in languages]


def commands(page):
    lines = "".join(block.content for block in blocks(page, "sh", "bash", "console", "")).replace("\\\n", " ")
    found = re.findall(r"^\s*(?:\$ )?(?:\S*/)?kindag ([a-z-].*)", lines, re.MULTILINE)
    return [shlex.split(re.split(r" [|>&]", line)[0], comments=True) for line in found]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@each([page for page in PAGES if blocks(page, "python")])
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        # The padding makes a traceback show the page's own line numbers.
        exec(compile("\n" * (block.map[0] + 1) + block.content, str(page), "exec"), namespace)


@each([page for page in PAGES if commands(page)])
def test_commands_parse(page):
    for words in commands(page):
        if not {"--help", "--version"} & set(words):
            assert callable(build_parser().parse_args(words).run), words


@each(PAGES)
def test_links_lead_to_files(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    links = [token.attrs.get("href") or token.attrs.get("src") or "" for token in inline]
    paths = [link.partition("#")[0] for link in links if ":" not in link]
    assert [path for path in paths if not (page.parent / path).exists()] == []


def test_reference_names_everything_public():
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    estimators = kindag.OrderSearch, kindag.LayerPeeling, kindag.CovariateLasso
    names = [*kindag.__all__, *kindag.simulate.__all__, *(name for name in vars(kindag.DAG) if name[0] != "_")]
    for function in (kindag.learn, kindag.read, *estimators):
        names += inspect.signature(function).parameters
    assert [name for name in names if not re.search(rf"`[^`\n]*\b{name}\b[^`\n]*`", text)] == []


def test_command_line_page_names_every_command_and_option():
    text = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    (choice,) = [action for action in build_parser()._actions if isinstance(action, argparse._SubParsersAction)]
    assert [name for name in choice.choices if f"kindag {name}" not in text] == []
    options = [action.option_strings for parser in choice.choices.values() for action in parser._actions]
    assert [flags for flags in options if flags and not re.search(rf"({'|'.join(flags)})(?![\w-])", text)] == []
