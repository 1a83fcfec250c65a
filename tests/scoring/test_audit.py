import csv
import json
import random
import re
from collections import Counter
from pathlib import Path

import openpyxl
import pytest
from statsmodels.stats.proportion import proportion_confint

from tests.support.logs import PLANTED, planted_logs, scripted_judge
from tests.support.product import read_lines, shared, write, write_lines
from tests.support.router import text_of

JUDGE = "judge_model=openai/gpt-5.4-mini"
LOG = {
    "question": "What does shipping cost?",
    "answer": "It costs 5 euros.",
    "contexts": ["Shipping costs 5 euros."],
}
FINE = {"context_answers": True, "declines": False, "unsupported": [], "addresses_question": True}


@pytest.fixture
def logs(router):
    rows = planted_logs(shared("xquad/xquad.en.json"))
    write_lines("logs.jsonl", rows)
    router.reply = lambda body: scripted_judge(rows, text_of(body))
    return rows


def outcomes(ran):
    return {name: share["rows"] for name, share in ran.arm()["audit"]["outcomes"].items()}


def test_planted_faults_come_out_in_their_shares(run, cli, router, logs):
    ran = run("audit", "logs.jsonl", JUDGE, "--export", "failures.csv")
    assert ran.scores["cause"].to_list() == [row["planted"] for row in logs] and outcomes(ran) == PLANTED
    assert len(router.chats) == 500 - PLANTED["no context"] and ran.value("wrong_refusal") == 35 / 500
    for name, share in ran.arm()["audit"]["outcomes"].items():
        assert (share["low"], share["high"]) == pytest.approx(
            proportion_confint(PLANTED[name], 500, method="wilson"), abs=0.002
        )
    worst = ran.arm()["audit"]["worst"]
    assert {row["outcome"] for row in worst} == {"unsupported claims"}
    assert worst[0]["reason"] == "“It was approved by the senate in 3017.”" and worst[0]["reason"] in ran.out

    with Path("failures.csv").open(encoding="utf-8-sig") as file:
        exported = list(csv.DictReader(file))
    assert Counter(row["outcome"] for row in exported) == Counter(PLANTED) - Counter(fine=500)
    cli("audit", ran.folder, "--export", "failures.csv", status=2)
    cli("audit", ran.folder, "--export", "again.jsonl", status=0)
    write_lines("again.jsonl", [row | {"answer": "A"} for row in read_lines("again.jsonl")[:3]])
    router.reply = lambda body: "Answer: A"
    assert run("+benchmark=table", "benchmark.path=again.jsonl", "scenario=closed-book").value() == 1


def test_rules_alone_say_what_they_cannot_tell(run, router, logs):
    ran = run("audit", "logs.jsonl")
    found = Counter(zip((row["planted"] for row in logs), ran.scores["cause"], strict=True))
    print(found)
    assert (
        found["no context", "no context"] == 20
        and found["unsupported claims", "numbers that the context lacks"] >= 40
    )
    assert found["refused although the context answers", "refused, with some context"] >= 33
    assert found["fine", "nothing that rules can find"] >= 0.97 * PLANTED["fine"]
    assert "fine" not in outcomes(ran) and "Rules cannot tell" in ran.out and not router.requests
    assert "nearly every query" not in ran.out  # the contexts differ, though none names a document


def test_only_the_replys_own_words_are_quoted(run, router):
    write_lines("logs.jsonl", [LOG])
    router.reply = lambda body: json.dumps(FINE | {"unsupported": ["it costs 5 euros", "Returns are free."]})
    (worst,) = run("audit", "logs.jsonl", JUDGE).arm()["audit"]["worst"]
    assert worst["reason"] == "“It costs 5 euros.” In the judge's words: Returns are free."


def test_faithfulness_names_what_it_leaves_out(run, router):
    write_lines(
        "logs.jsonl",
        [
            {
                "user_input": "Why?",
                "reference": "",
                "response": "I do not know.",
                "retrieved_contexts": ["So it is."],
            }
        ],
    )
    router.reply = lambda body: '{"claims": []}'
    ran = run(
        "+benchmark=table",
        "benchmark.path=logs.jsonl",
        "system=recorded",
        "system.path=logs.jsonl",
        "judge=faithfulness",
    )
    assert "leaves out 1 replies that make no claim" in ran.out and "evalkit audit" in ran.out


def test_rows_with_no_verdict_are_counted_apart_and_retried(run, cli, router):
    rows = [LOG | {"question": f"Question {n}?"} for n in range(4)] + [
        LOG | {"contexts": []},
        LOG | {"answer": ""},
    ]
    write_lines("logs.jsonl", rows)
    bad = ["Looks good!", json.dumps(FINE | {"unsupported": True})]
    router.reply = lambda body: next(
        (text for n, text in enumerate(bad) if f"Question {n}?" in text_of(body)), json.dumps(FINE)
    )
    ran = run("audit", "logs.jsonl", "model=openai/gpt-5.4-mini", status=3)
    assert ran.arm()["audit"]["undecided"] == {
        "the judge's verdict is unreadable": 2,
        "no answer is logged": 1,
    }
    assert (
        ran.arm()["audit"]["outcomes"]["no context"]["value"] == 1 / 6
        and "3 of 6 rows have no outcome" in ran.out
    )
    bad.clear()
    cli("resume", ran.folder, status=0)
    assert outcomes(ran)["fine"] == 4


@pytest.mark.parametrize(
    ("name", "content", "keys"),
    [
        (
            "a.csv",
            "Export of May\n\nID;User Query;Bot Answer;Retrieved Chunks;cost_usd\n"
            '1;Fee?;9 euros;"[""The fee is 5 euros.""]";n/a\n1;Fee?;No;;\n2;;Hi;;\n',
            [],
        ),
        (
            "a.jsonl",
            '{"query": "Fee?", "response": "9 euros", "sources": [{"page_content": "The fee is 5."}]}\n'
            '{"query": "Fee?", "response": "No"}',
            [],
        ),
        (
            "a.csv",
            "Frage,Antwort,Kontext\nFee?,9 euros,Fee: 5\nFee?,No,[]\n",
            ["question=Frage", "answer=Antwort", "contexts=Kontext"],
        ),
        (
            "a.json",
            '[{"in": {"q": "Fee?"}, "out": {"a": "9", "hits": [{"body": "fee"}]}}, '
            '{"in": {"q": "Fee?"}, "out": {"a": "No", "hits": []}}]',
            ["question=in.q", "answer=out.a", "contexts=out.hits[].body"],
        ),
    ],
)
def test_logs_in_their_own_columns(run, name, content, keys):
    ran = run("audit", write(name, content), *(f"benchmark.columns.{key}" for key in keys))
    assert ran.scores["cause"].to_list() == ["numbers that the context lacks", "no context"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("question,answer\nWhy?,So\n", "benchmark.columns.contexts=HEADER"),
        ("question,sagt,contexts\nWhy?,So,It is so.\n", "benchmark.columns.answer=HEADER"),
        ("frage,answer,contexts\nWhy?,So,It is so.\n", "benchmark.columns.question=HEADER"),
        ("question,answer,sources\nWhy?,So,faq.pdf\n", "names or ids, such as 'faq.pdf'"),
        ("question,answer,contexts\n", "no rows"),
    ],
)
def test_logs_that_cannot_be_audited(run, router, content, said):
    assert said in run("audit", write("logs.csv", content), JUDGE, status=2).err and not router.chats


def test_topics_are_what_fails_more_than_the_rest(run):
    chance = random.Random(0)
    subjects = {"gift cards": 0.9, "refunds": 0.6, "shipping": 0.05, "opening hours": 0.05}
    chosen = chance.choices(list(subjects), k=300)
    write_lines(
        "logs.jsonl",
        [
            {
                "question": f"Can you explain the rules for {s}?",
                "answer": "Yes.",
                "contexts": [] if chance.random() < subjects[s] else [f"About {s}."],
            }
            for s in chosen
        ],
    )
    found = run("audit", "logs.jsonl").arm()["audit"]["topics"]
    assert [topic["name"] for topic in found] == ["gift, cards", "refunds"] and found[0][
        "rows"
    ] == chosen.count("gift cards")


def test_a_rubric_can_see_the_passages(run, router):
    write_lines("logs.jsonl", [LOG])
    router.reply = lambda body: json.dumps(
        FINE | {"coverage": 2 * ("Shipping costs" in text_of(body)), "readability": 1}
    )
    assert run("audit", "logs.jsonl", "judge=rubric").value("coverage") == 0
    assert run("audit", "logs.jsonl", "judge=rubric", "judge.rubric.passages=true").value("coverage") == 2


def test_labels_check_every_judged_metric(run, cli, router):
    write_lines("logs.jsonl", [LOG | {"question": f"Question {n}?"} for n in range(20)])

    def judge(body):
        is_odd = int(re.search(r"Question (\d+)", text_of(body))[1]) % 2
        claims = [{"claim": "a", "supported": True}, {"claim": "b", "supported": bool(is_odd)}]
        return json.dumps(FINE | {"claims": claims, "coverage": 1 + is_odd, "readability": 2})

    router.reply = judge
    ran = run("audit", "logs.jsonl", "judge=[faithfulness,rubric]")
    assert "a grade from 0 to 2 in its `coverage` column" in cli("label", ran.folder, status=0).out
    header, *rows = openpyxl.load_workbook(ran.folder / "labels.xlsx").active.values
    assert (
        header[4:] == ("passages", "outcome", "faithfulness", "coverage", "readability")
        and rows[0][4] == LOG["contexts"][0]
    )
    numbers = {row[0]: int(row[1][9:-1]) for row in rows}
    labels = [
        {
            "id": name,
            "outcome": "Unsupported" if n < 5 else "fine",
            "faithfulness": "yes" if n % 2 else "no",
            "coverage": n % 2,
        }
        for name, n in numbers.items()
    ]
    assert (
        "not a grade from 0 to 2"
        in cli("label", ran.folder, write_lines("bad.jsonl", [labels[0] | {"coverage": 3}]), status=2).err
    )
    out = cli("label", ran.folder, write_lines("filled.jsonl", labels), status=0).out
    found = {
        name: (check["agreement"], check["corrected"]["value"]) for name, check in ran.arm()["labels"].items()
    }
    assert (found["fine"], found["unsupported_claims"]) == ((0.75, 0.75), (0.75, 0.25))
    assert (found["faithfulness"], found["coverage"]) == ((1, pytest.approx(0.5)), (0, pytest.approx(0.5)))
    assert "readability" not in found and "rag's readability" in out
