"""Every `evalkit` command that the README and docs show is composed or run."""

import json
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
from tests.support.product import ROOT, needs, write, write_lines
from tests.support.recordings import single

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
VERBS = list(program.commands)
TUTORIAL = ROOT / "docs/tutorial.md"


def commands(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    blocks = "".join(re.findall(r"```(?:sh|yaml)\n(.*?)```", text, re.DOTALL))
    in_tables = re.findall(r"^\|.*\| `(evalkit [^`]+)` \|$", text, re.MULTILINE)
    lines = re.findall(r"^ *(?:- run: )?(evalkit .*)", blocks, re.MULTILINE) + in_tables
    return [shlex.split(line, comments=True)[1:] for line in lines]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page != TUTORIAL and commands(page)], ids=lambda page: page.name
)
def test_commands(run, cli, router, page):
    from tests.test_extending import write_examples

    verdict = {"context_answers": True, "declines": False, "unsupported": [], "addresses_question": True}
    router.reply = lambda body: f"{json.dumps(verdict)}\nVERDICT: CORRECT"
    log = {
        "question": "Why?",
        "answer": "So.",
        "contexts": [],
        "request": {"text": "Why?"},
        "reply": {"text": "So."},
    }
    write_lines("logs.jsonl", [log | {"hits": [{"body": "So it is."}]}])
    for name in ("first", "second"):
        run(*single(["A", "B"]), folder=f"outputs/{name}")
    write_lines("raw.jsonl", [{"qid": "q", "arm": "a", "raw_text": "x", "graded": {"correct": True}}])
    write_examples()
    if ["init"] not in commands(page):
        cli("init", status=0)
    else:  # the page may use documents before it writes the starter's
        write("documents/kiln.md", "The kiln is fired to 1200 degrees for stoneware.")
    for words in commands(page):
        if words[0] in ("plan", "warm", "status", "teardown") or words[0] not in VERBS:
            cli(*(word for word in words if word not in (*VERBS, "--all")), "--cfg", status=0)
        else:
            cli(*words, status=0)


def test_links_lead_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert [link for page, link in links if not (page.parent / link).exists()] == []
    assert {page.name for page in PAGES[1:]} <= {Path(link).name for page, link in links if page == PAGES[0]}


def test_the_tutorial(project, monkeypatch):
    """Its shell blocks, in order. A line that ends in `# exit N` must end with that status."""
    needs(shutil.which("bash"), "bash is not on PATH")
    shutil.copytree(ROOT / "examples", project / "examples")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    for path in (path for path in (project / "examples").rglob("*") if path.suffix in (".py", ".yaml")):
        path.write_text(path.read_text(encoding="utf-8").replace("8765", port), encoding="utf-8")
    script = "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.DOTALL))
    script = re.sub(
        r"^(.*?) +# exit (\d)$", r"status=0; \1 || status=$?; test $status = \2", script, flags=re.MULTILINE
    )
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for name in ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"):
        monkeypatch.setenv(name, "test")
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["bash", "-ec", f"trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{script}"], check=True)
    assert "no significant drop | FAIL" in (project / "examples/tea-shop/outputs/broken/gate.md").read_text(
        encoding="utf-8"
    )
    assert subprocess.check_output(["git", "ls-files"], text=True) == "examples/tea-shop/baseline.json\n"
