"""The examples of docs/extending.md, from a folder outside the repository, and those in the docstrings."""

import importlib
import inspect
import re
import textwrap

import pytest

from evalkit.documents import formats
from evalkit.models.chat import ChatModel
from evalkit.scoring.judge import Judge
from evalkit.systems import System
from tests.support.product import ROOT, questions, write

ACME_REPLY = {"output": "90", "read": 1000, "wrote": 100, "cut_off": False}


def write_examples():
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    for name, content in re.findall(r"^`([\w/.-]+)`:\n\n```\w+\n(.*?)```", page, re.DOTALL | re.MULTILINE):
        write(name, content)
    write("legal/contracts/lease.md", "The notice period is 90 days.\n\nThe deposit is 1200 euros.")
    write("legal/questions.csv", "question,answer,contract\nHow many days is the notice period?,90,lease\n")
    write("legal/clauses.txt", "How many euros is the deposit?\t1200\tThe deposit is 1200 euros.\n")


def test_a_domain_by_yaml_alone(cli):
    write_examples()
    out = cli("+benchmark=contracts", "model=extractive", "hydra.run.dir=r", folder="r", status=0)
    assert (out.value(arm="whole_text"), out.value(arm="rag"), out.report["scenario"]) == (
        1,
        1,
        "read-or-search",
    )
    assert "contracts" in cli("suite=legal", "model=extractive", status=0).out


def test_a_domain_with_a_loader_class_and_a_system_class(run):
    write_examples()
    ran = run("+benchmark=clauses", "model=extractive")
    assert (ran.value(), ran.value("brief")) == (1, 1)
    assert run("+benchmark=clauses", "system._target_=legal_eval.AlwaysDeclines").value() == 0


def write_docstring_example(base, module, preamble=""):
    """Write the class in a base class's docstring to a module, with the imports that it leaves out."""
    example = textwrap.dedent(
        re.search(r"^    class .*\n(?:(?:    .*)?\n)+", inspect.getdoc(base) + "\n", re.M)[0]
    )
    imports = f"from evalkit.records import *\nfrom {base.__module__} import *\n"
    write(f"{module}.py", f"{imports}{preamble}\n{example}")


@pytest.fixture
def acme(serve, monkeypatch):
    """A server for the provider in `ChatModel`'s docstring, which `model=acme` chooses."""
    write_docstring_example(ChatModel, "acme_provider")
    monkeypatch.setenv("ACME_KEY", "acme-planted-key")
    server = serve(lambda request: ACME_REPLY)
    write(
        "conf/model/acme.yaml",
        f"{{_target_: acme_provider.Acme, name: one, base_url: '{server.url}', api_key_env: ACME_KEY, "
        "price: {input: 1, output: 2}}",
    )
    return server


def test_a_provider_is_one_class_and_gets_prices_and_reuse(run, acme):
    write_examples()
    first, again = (run("+benchmark=contracts", "model=acme") for _ in range(2))
    assert (first.value(), first.arm()["cost_usd"], again.arm()["reused"]) == (1, pytest.approx(0.0012), 1)
    assert [request.headers["X-Api-Key"] for request in acme.requests] == ["acme-planted-key"] * 2
    assert all("notice period is 90 days" in request.json["prompt"] for request in acme.requests)


@pytest.mark.parametrize(
    ("body", "status", "calls"),
    [
        ({"ok": True}, "failed", 2),
        ([], "failed", 2),
        (ACME_REPLY | {"output": None}, "failed", 2),
        (ACME_REPLY | {"output": " "}, "failed", 2),
        (ACME_REPLY | {"output": "", "cut_off": True}, "truncated", 1),
    ],
)
def test_a_provider_need_not_handle_odd_replies(run, acme, body, status, calls):
    acme.respond = lambda request: body
    ran = run(*questions(1), "model=acme", "run.retry.attempts=2", status=None)
    assert (ran.arm()[status], len(acme.requests)) == (1, calls)


def test_a_document_format_is_one_class(run, project, monkeypatch):
    strip_tags = "import re\ndef rtf_to_text(data): return re.sub('<.*?>', '', data.decode())"
    write_docstring_example(formats.Format, "rtf_format", strip_tags)
    monkeypatch.syspath_prepend(project)
    monkeypatch.setitem(formats.SUFFIXES, ".rtf", importlib.import_module("rtf_format").RichText())
    write("docs/lease.rtf", "<p>The notice period is <b>90</b> days.</p>")
    write("gold.csv", "question,answer\nHow many days is the notice period?,90\n")
    table = ["+benchmark=table", "benchmark.path=gold.csv", "benchmark.documents=docs"]
    ran = run(*table, "scenario=single", "model=extractive")
    assert (ran.value(), ran.rows[-1]["reply"]["passages"][0]["text"]) == (1, "The notice period is 90 days.")


def test_the_example_judge(run, router):
    write_docstring_example(Judge, "polite_judge", "import re")
    write("conf/judge/polite.yaml", "polite:\n  _target_: polite_judge.Polite\n")
    router.reply = lambda body: "It is curt.\nNO" if "polite?" in str(body) else "Answer: A"
    assert run(*questions(2), "judge=polite").value("polite") == 0


def test_the_example_system(run):
    write_docstring_example(System, "first_match")
    write_examples()
    write("legal/clauses.txt", "Deposit?\tDeposit? None.\tDeposit? None.\n")
    assert run("+benchmark=clauses", "system._target_=first_match.FirstMatch").value() == 1
