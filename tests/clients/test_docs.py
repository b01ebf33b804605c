"""Runs the examples of the README and the manual. docs/development.md says what each kind of block means."""

import contextlib
import doctest
import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

import pytest
import typer

from tidemine_service.cli import make_app
from tidemine_service.config import Config

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    kind: str
    options: str
    text: str


def blocks(page):
    found = map(Block._make, FENCE.findall(page.read_text()))
    return [block for block in found if "no-run" not in block.options]


def needs_kafka(page):
    return any(block.kind == "console" and " -c " in block.text for block in blocks(page))


class Reader:
    """Follows one page from top to bottom."""

    def __init__(self, services, serving):
        self.names = {"__name__": "__main__"}
        self.services, self.serving = services, serving
        self.renamed = {}

    def follow(self, block):
        if title := re.search(r'title="(.+?)"', block.options):
            Path(title[1]).write_text(block.text)
        if check := getattr(self, f"check_{block.kind}", None):
            print(block.text)  # A failure's output then ends with its block.
            check(block.text)

    def check_python(self, text):
        exec(text, self.names)

    def check_pycon(self, text):
        test = doctest.DocTestParser().get_doctest(text, self.names, "example", None, 0)
        runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
        assert not runner.run(test, clear_globs=False).failed
        self.names = test.globs

    def check_json(self, text):
        while text := text.strip():
            text = text[json.JSONDecoder().raw_decode(text)[1] :]

    def check_toml(self, text):
        Config.model_validate({"miners": {"m": {"algorithm": "hui", "decay": 0.5}}} | tomllib.loads(text))

    def check_sh(self, text):
        for line in text.replace("\\\n", " ").splitlines():
            command = re.split(r"\s[|>&#]", line)[0]
            if found := re.match(r"(?:\w+=\S+ )*(?:\.venv/bin/)?tidemine (\w.*)", command):
                name, *arguments = shlex.split(found[1])
                typer.main.get_command(make_app([name])).commands[name].make_context(name, arguments)
            elif found := re.match(r"make ([a-z-]+)", command):
                assert f"\n{found[1]}:" in (ROOT / "Makefile").read_text()

    def check_console(self, text):
        for command, shown in re.findall(
            r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text.replace("\\\n", ""), re.MULTILINE
        ):
            if found := re.fullmatch(r"tidemine run -c (\S+) &", command):
                self.services.enter_context(self.serving(Path(found[1])))
            else:
                self._run(command, shown)

    def _run(self, command, shown):
        for documented, actual in self.renamed.items():
            command, shown = command.replace(documented, actual), shown.replace(documented, actual)
        done = subprocess.run(
            command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=180
        )
        output = " ".join(done.stdout.decode().split())
        assert done.returncode in (0, 3) or "error" in shown, output
        for line in shown.splitlines():
            assert re.search(".*".join(map(re.escape, " ".join(line.split()).split("..."))), output), output


@pytest.fixture
def reader(tmp_path, monkeypatch, serving):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    for folder in ("examples", "config"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    with contextlib.ExitStack() as services:
        yield Reader(services, serving)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if not needs_kafka(page)], ids=lambda page: page.name
)
def test_the_examples_work(page, reader):
    for block in blocks(page):
        reader.follow(block)


@pytest.mark.parametrize("page", list(filter(needs_kafka, PAGES)), ids=lambda page: page.name)
def test_the_examples_work_with_kafka(page, reader, broker, name, monkeypatch, program):
    if "kcat" in page.read_text():
        program("kcat")
    monkeypatch.setenv("TIDEMINE_KAFKA__BOOTSTRAP_SERVERS", broker)
    monkeypatch.setenv("TIDEMINE_NAME", name)
    monkeypatch.setenv("TIDEMINE_INPUT", f"{name}-in")
    reader.renamed = {"127.0.0.1:9092": broker, "-t transactions": f"-t {name}-in"}
    reader.renamed |= {f"tidemine.{topic}": f"{name}.{topic}" for topic in ("patterns", "requests", "dead")}
    for block in blocks(page):
        reader.follow(block)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:\s]*)(?:#([^)]*))?\)", FENCE.sub("", page.read_text()))
    assert [link for link, _ in links if not (page.parent / link).exists()] == []
    assert [
        part for link, part in links if part and part not in anchors(page.parent / (link or page.name))
    ] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
