"""Every example in docs/checks.md, passing and failing, through a real service."""

import re

import pytest
import yaml

from evalkit.records import Case, Gold, Question, Reply
from evalkit.scoring.checks import Checks
from tests.support.product import ROOT, write, write_lines

CHECKS = yaml.safe_load(
    re.search(r"```yaml\n(.*?)```", (ROOT / "docs/checks.md").read_text(encoding="utf-8"), re.DOTALL)[1]
)["checks"]
ROW = {
    "question": "?",
    "decision": "Answer",
    "entity": "Trà Sen",
    "should clarify": "không",
    "ids": "SKU-1, SKU-9",
    "needs citation": "x",
    "facets": "price; size",
    "filters": '{"colour": "Red", "max": 5.0}',
    "must say": "twice a day | with water",
    "must not say": "cure",
    "doses": "5 mg",
}


def source(number, facet="price", stock="in stock"):
    return {"id": f"SKU-{number}", "facet": facet, "stock": stock}


GOOD = {
    "answer": "Take SKU-1, 5mg with water, TWICE a day; it is secure.",
    "decision": "answer",
    "entity": "Trà Sen",
    "sources": [source(1), source(2, "size")],
    "cited": ["SKU-1"],
    "claims": [{"supported": True}],
    "filters": {"colour": "red", "max": 5, "other": 1},
}
FAULTS = {
    "decision": {"decision": "refuse"},
    "entity": {"entity": "trà sen"},
    "clarifies_when_it_should": {"decision": "clarify"},
    "right_id_in_top_3": {"sources": [source(n) for n in (2, 3, 4, 1)]},
    "precision_at_2": {"sources": [source(n) for n in (2, 3, 1)]},
    "all_in_stock": {"sources": [source(1), {"id": "SKU-2"}]},
    "at_most_3_items": {"sources": [source(n) for n in range(4)]},
    "cites_when_required": {"cited": []},
    "facets_retrieved": {"sources": [source(1)]},
    "named_but_not_retrieved": {"answer": "SKU-1 or SKU-77."},
    "citations_were_retrieved": {"cited": ["SKU-1", "SKU-5"]},
    "claims_supported": {"claims": [{"supported": True}, {"supported": False}]},
    "filters_match": {"filters": {"colour": "red", "max": 6}},
    "says": {"answer": "Twice a day."},
    "never_says": {"answer": "A cure."},
    "doses_copied": {"answer": "Take 0,5 mg, or 15 mg, or 5 mg/kg."},
    "short_enough": {"answer": "word " * 21},
    "ends_with_a_stop": {"answer": "No stop"},
}


@pytest.fixture
def checked(run, serve):
    server = serve(lambda request: GOOD | FAULTS.get(request.json["id"], {}))
    fields = {name: name for name in ("decision", "entity", "claims", "filters")}
    system = {
        "url": server.url,
        "body": {"id": "{{ id }}"},
        "passages": "sources",
        "citations": "cited",
        "fields": fields,
    }
    experiment = {
        "defaults": [{"override /benchmark": "table"}, {"override /system": "http"}],
        "system": system,
    }
    experiment["benchmark"] = {"path": "rows.jsonl", "checks": CHECKS}
    write("conf/experiment/e.yaml", "# @package _global_\n" + yaml.safe_dump(experiment, sort_keys=False))

    def call(rows, status=0):
        write_lines("rows.jsonl", rows)
        return run("+experiment=e", status=status)

    return call


def test_each_example_passes_and_fails(checked):
    assert FAULTS.keys() == CHECKS.keys()
    ran = checked(ROW | {"id": name} for name in ["good", *FAULTS])
    rows = {row["case"]: row for row in ran.scores.iter_rows(named=True)}
    assert (ran.report["primary_metric"], rows["good"]["pass"]) == ("pass", 1)
    for name in FAULTS:
        assert rows["good"][name] is not None and rows[name][name] != rows["good"][name], name
        assert (
            rows[name]["pass"] == 0 and name in rows[name]["reason:pass"] and rows[name][f"reason:{name}"]
        ), name


def test_a_blank_is_not_applicable_and_a_bad_cell_is_named(checked):
    row = checked([ROW | {"id": "decision", "decision": " "}]).scores.row(0, named=True)
    assert (row["decision"], row["pass"]) == (None, 1)
    assert (
        "case 7: 'perhaps' is not yes or no"
        in checked([ROW | {"id": 7, "needs citation": "perhaps"}], status=2).err
    )


@pytest.mark.parametrize(
    ("check", "text", "passes"),
    [
        ({"check": "equals", "value": "Paris"}, "<think>Rome?</think>**Paris** [1].", True),
        ({"check": "equals", "value": "Paris"}, "It is on the Seine.\nAnswer: Paris", True),
        ({"check": "equals", "value": "Paris", "exact": True}, "**Paris**", False),
        ({"check": "equals", "value": '{"a": 1}'}, 'Here:\n```json\n{"a": 1}\n```', True),
        ({"check": "includes", "value": "3"}, "It takes 5 days [3].", False),
        ({"check": "includes", "value": "3|a.pdf"}, "It takes 5 days [3][a.pdf].", False),
        ({"check": "includes", "value": "a.pdf"}, "It takes 5 days [a.pdf#page=2].", True),
        ({"check": "includes", "value": "café"}, r'{"reply": "At the\ncaf\u00e9"}', True),
        ({"check": "includes", "value": "Not answerable"}, "Das weiß ich nicht.", True),
        ({"check": "excludes", "value": "cure"}, "A cure?</think>It helps.", True),
        ({"check": "excludes", "value": "free delivery"}, "It has *free* deli\u200bvery.", False),
        ({"check": "excludes", "value": "cure"}, "<think>It is cut o", False),
        ({"check": "excludes", "value": "example.org"}, "See [this](https://example.org).", False),
        ({"check": "numbers", "value": "1500 mg"}, "Take **1,500** mg.", True),
        ({"check": "numbers", "value": "5"}, "Take 5mg.", True),
        ({"check": "numbers", "value": "2"}, "Take 5 mg [2].", False),
        ({"check": "count", "unit": "words", "at_most": 2}, "<think>a b c</think>Two words [1] [2]", True),
        ({"check": "matches", "value": "[.!?]$"}, "It ends. [1]", True),
        ({"check": "matches", "value": r"\[\d+\]"}, "It cites. [1]", True),
        ({"check": "matches", "value": r"\[\d+\]"}, "<think>[1]</think>It does not.", False),
        ({"check": "includes", "value": "plan", "actual": "raw_answer"}, "<think>A plan.</think>Done.", True),
    ],
)
def test_checks_read_a_reply_as_scorers_do(check, text, passes):
    scores = Checks(checks={"c": check}).score(Case(Question("q", "?"), Gold()), Reply(text))
    assert scores["pass"].value == passes
