"""The README's and the manual's commands are run, in this process, and must print what the pages show.

Each page starts in an empty folder with a copy of examples/. A line that ends in `# exit N` must end with that
status, and any other with 0. `pytest tests/test_docs.py --update-docs` writes the new output into the pages.
"""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from evalkit.cli.commands import evalkit as program
from tests.support.manual import anchors, blocks, shows, stand_in
from tests.support.product import ROOT, wait_until, write, write_lines
from tests.support.recordings import single
from tests.support.router import text_of

README, INDEX = ROOT / "README.md", ROOT / "docs/README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = sorted((ROOT / "docs/reference").glob("*.md"))
# Their commands need downloads, clusters or minutes, or they are not about using evalkit.
WITHOUT_AN_OPENING_OUTPUT = ("README", "architecture", "benchmarks", "performance", "surfsense-evals")
# Other tests run what these pages show, so here only the commands with an output are run.
TESTED_ELSEWHERE = ("hydra", "sweeps")
EXAMPLE_PORT = "8765"
# These need a download, a local model or another server, so they are only composed and validated.
NEEDS_MORE_THAN_LOOPBACK = re.compile(
    r"benchmark=(?!demo|table|contracts|clauses)|experiment=(cheap-rag-vs-opus|model-sweep)|suite=|surfsense"
    r"|reranker=|scenario=rerank|hybrid|launcher=|model=(ollama|openai-compatible)"
)


class Reader:
    """Does what a page tells its reader to do."""

    def __init__(self, cli, capsys, monkeypatch):
        self.cli, self.capsys, self.monkeypatch = cli, capsys, monkeypatch
        self.services = []
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]

    def on_a_free_port(self, text):
        return text.replace(EXAMPLE_PORT, str(self.port))

    def follow(self, block):
        """Carry out a block, and return what its last command printed."""
        if block.file:
            self.show_file(Path(block.file), self.on_a_free_port(block.code))
        elif block.language == "python" and block.output is not None:
            self.capsys.readouterr()
            exec(block.code, {"__name__": "example"})
            return self.capsys.readouterr().out
        elif block.language == "sh":
            printed = [self.shell(self.on_a_free_port(line)) for line in block.lines]
            return next((text for text in reversed(printed) if text is not None), None)
        return None

    def show_file(self, path, text):
        """A file of the examples must be shown as it is. Any other is for the reader to write."""
        if path.exists():
            assert path.read_text(encoding="utf-8") == text, f"The page and the example differ in {path}."
        else:
            write(path, text)

    def shell(self, line):
        status = re.search(r"# exit (\d)$", line)
        match shlex.split(line, comments=True) if re.match("cd |python |kill |evalkit ", line) else []:
            case ["cd", folder]:
                os.chdir(folder)
                self.monkeypatch.syspath_prepend(Path.cwd())
            case ["python", *script, "&"]:
                self.services.append(subprocess.Popen([sys.executable, *script]))
                wait_until(self.is_serving)
            case ["kill", "$!"]:
                self.stop_services()
            case ["evalkit", *words, ">", file]:
                write(file, self.cli(*words, status=0, brief=True).out)
            case ["evalkit", *words]:
                return self.evalkit(words, int(status[1]) if status else 0)
        return None

    def evalkit(self, words, status):
        if NEEDS_MORE_THAN_LOOPBACK.search(" ".join(words)) and "--cfg" not in words:
            self.cli(*(word for word in words if word not in (*program.commands, "--all")), "--cfg", status=0)
            return None
        ran = self.cli(*words, status=status, brief=True)
        return ran.err[ran.err.rfind("Error:") :] if status == 2 else ran.out

    def is_serving(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop_services(self):
        while self.services:
            service = self.services.pop()
            service.terminate()
            service.wait()


@pytest.fixture(scope="module")
def extracted_text(tmp_path_factory):
    """Kept from page to page, since each reading of the example's documents starts worker processes."""
    return tmp_path_factory.mktemp("extracted")


@pytest.fixture
def reader(page, request, project, cli, capsys, monkeypatch, router, provider, extracted_text):
    commands = "".join(block.code for block in blocks(page) if block.language == "sh")
    reader = Reader(cli, capsys, monkeypatch)
    shutil.copytree(ROOT / "examples", "examples", ignore=shutil.ignore_patterns("outputs", "__pycache__"))
    for path in (path for path in Path("examples").rglob("*") if path.suffix in (".py", ".yaml")):
        path.write_text(reader.on_a_free_port(path.read_text(encoding="utf-8")), encoding="utf-8")
        monkeypatch.delitem(sys.modules, path.stem if path.suffix == ".py" else "", raising=False)
    monkeypatch.setenv("COLUMNS", "80")
    router.reply = lambda body: stand_in(text_of(body))
    for option in set(re.findall(r"=direct/(\w+)", commands)):
        provider(option).reply = lambda asked: stand_in(asked.text)
    if "benchmark=demo" in commands:
        request.getfixturevalue("demo")
    store = project / "outputs/store"
    monkeypatch.setenv("EVAL_DATA_DIR", str(store))
    shutil.copytree(extracted_text, store / "extracted", dirs_exist_ok=True)
    yield reader
    shutil.copytree(store / "extracted", extracted_text, dirs_exist_ok=True)
    reader.stop_services()
    for path in project.rglob("*.py"):  # so that no later test finds a module of this page's
        sys.modules.pop(path.stem, None)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_a_pages_commands(page, reader, request):
    if page == README:
        shutil.copytree("examples/bike-shop/documents", "documents")
    stale = []
    for block in blocks(page):
        if page.stem in TESTED_ELSEWHERE and block.output is None:
            continue
        printed = reader.follow(block)
        if block.output is not None and block.language in ("sh", "python"):
            assert printed is not None, f"This shows an output, and was not run:\n{block.code}"
            stale += [] if shows(block.output, printed) else [(block, printed)]
    if stale and request.config.getoption("update_docs"):
        text = page.read_text(encoding="utf-8")
        for block, printed in reversed(stale):
            start, end = block.output_span
            text = text[:start] + printed.strip("\n") + "\n" + text[end:]
        page.write_text(text, encoding="utf-8")
    else:
        for block, printed in stale:
            pytest.fail(
                f"{block.code}now prints:\n{printed}\nIf that is right, run pytest with --update-docs."
            )


@pytest.mark.parametrize("page", [ROOT / "docs/surfsense-evals.md"], ids=["surfsense-evals"])
def test_the_commands_in_tables(page, reader, run):
    for name in ("first", "second"):
        run(*single(["A", "B"]), folder=f"outputs/{name}")
    write_lines("raw.jsonl", [{"qid": "q", "arm": "a", "raw_text": "x", "graded": {"correct": True}}])
    lines = re.findall(r"^\|.*\| `(evalkit [^`]+)` \|$", page.read_text(encoding="utf-8"), re.MULTILINE)
    assert len(lines) > 20
    for line in lines:
        reader.shell(line)


def test_each_page_opens_with_a_command_and_its_output():
    pages = [page for page in PAGES if page.stem not in WITHOUT_AN_OPENING_OUTPUT]
    assert [page.name for page in pages if not blocks(page)[0].output] == []


def test_a_changed_figure_is_noticed():
    shown = "rag  83.3%  54  22 ms\n…\nRun folder: outputs/20261229-224310-ef70\n"
    printed = "rag  83.3%  54  1.5 s\nA note.\nRun folder: outputs/20270101-000000-0a1b\n"
    assert shows(shown, printed)
    assert not shows(shown, printed.replace("83.3", "83.4")) and not shows(shown, f"{printed}More.")


def test_links_lead_somewhere():
    broken = []
    for page in [*PAGES, *REFERENCE]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_the_index_has_every_page():
    linked = {INDEX.parent / link for link in re.findall(r"\]\(([^)#]+)", INDEX.read_text(encoding="utf-8"))}
    assert {*PAGES, *REFERENCE} - {README, INDEX} - linked == set()


def test_pages_that_the_code_names_exist():
    named = {
        name
        for path in [*(ROOT / "evalkit").rglob("*.py"), ROOT / ".env.example"]
        for name in re.findall(r"docs/[\w/-]+\.md", path.read_text(encoding="utf-8"))
    }
    assert named and [name for name in named if not (ROOT / name).exists()] == []
