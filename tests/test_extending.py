"""The examples of docs/extending.md, from a folder outside the repository, and those in the docstrings."""

import importlib
import inspect
import re
import textwrap

from evalkit.documents import formats
from evalkit.models.chat import ChatModel
from evalkit.scoring.judge import Judge
from evalkit.systems import System
from tests.support.product import ROOT, questions, write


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


def test_a_provider_is_one_class_and_gets_reuse(run, serve):
    write_docstring_example(ChatModel, "acme_provider")
    server = serve(lambda request: {"output": "A"})
    write("conf/model/acme.yaml", f"_target_: acme_provider.Acme\nname: one\nbase_url: {server.url}\n")
    first, again = run(*questions(2), "model=acme"), run(*questions(2), "model=acme")
    assert (first.value(), again.arm()["reused"]) == (1, 2)
    assert [(request.path, request.json["limit"]) for request in server.requests] == [("/generate", 4096)] * 2


def test_a_document_format_is_one_class(run, project, monkeypatch):
    strip_tags = "import re\ndef html_to_text(data): return re.sub('<.*?>', '', data.decode())"
    write_docstring_example(formats.Format, "html_format", strip_tags)
    monkeypatch.syspath_prepend(project)
    monkeypatch.setitem(formats.SUFFIXES, ".html", importlib.import_module("html_format").Html())
    write("docs/lease.html", "<p>The notice period is <b>90</b> days.</p>")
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
