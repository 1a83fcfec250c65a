"""The two examples of docs/extending.md, from a folder outside the repository."""

import re

from tests.support.product import ROOT, write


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
    assert run("+benchmark=clauses", "model=extractive").value() == 1
    assert run("+benchmark=clauses", "system._target_=legal_eval.AlwaysDeclines").value() == 0
