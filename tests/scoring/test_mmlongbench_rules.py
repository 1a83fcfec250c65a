import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.records import Case, Gold, Question, Reply
from evalkit.scoring import MMLongBenchRules
from evalkit.scoring.mmlongbench import official_score
from tests.support.product import read_lines, shared


def accuracy(gold, answer_format, text, truncated=False):
    case = Case(Question("q", "?"), Gold((gold,), answer_format, gold == "Not answerable"))
    return MMLongBenchRules().score(case, Reply(text, truncated=truncated))["accuracy"]


def test_rules_agree_with_the_authors_scores():
    rows = read_lines(shared("mmlongbench/official_scores.jsonl"))
    assert len(rows) == 1602
    ours = [official_score(row["answer"], row["prediction"], row["answer_format"]) for row in rows]
    assert [row for row, score in zip(rows, ours, strict=True) if score != pytest.approx(row["score"])] == []


@pytest.mark.parametrize(
    ("gold", "answer_format", "text", "expected"),
    [
        ("YouTube Music", "Str", "Answer: Music", 0),
        ("2.5x", "Str", "Answer: 2.5×", 0.75),
        ("0.55%", "Float", "Answer: 0.0055", 1),
        ("1503", "Int", "It sums up.\n\n**Final Answer:** 1,503 adults [S2].", 1),
        ("3", "Int", "The answer is three.", 1),
        ("3", "Int", "Answer: 3 or 4", 0),
        ("3", "Int", '<think>Answer: 9</think>{"answer": 3}', 1),
        ("['red', 'gold']", "List", "Answer: gold and red", 1),
        ("['red', 'gold']", "List", "Answer:\n- Gold\n- Red\n\nThat is all.", 1),
        ("['1']", "List", "Answer: [1]", 1),
        ("Not answerable", "None", "I looked.\n\nThe document does not mention any colours.", 1),
        ("['a']", "List", "Answer: [__import__('os').getcwd()]", 0),
        ("Not answerable", "None", "Answer: N/A", 1),
        ("N/A", "Str", "Answer: N/A", 1),
        ("21%", "Float", "Answer: 21% in 2010", 1),
        ("21%", "Float", "Answer: In 2010, 21% (see page 14)", 1),
        ("21%", "Float", "Answer: 21% on slide 14", 1),
        ("21%", "Float", "Answer: 21% in 2010 and 25% in 2015", 0),
        ("2010", "Int", "Answer: in 2010", 1),
        ("0", "Int", "Answer: 0, the document does not show any cats", 1),
        ("['23', '21']", "List", "Answer: 23 strengths and 21 weaknesses", 1),
        ("['23', '21']", "List", 'Answer: ["23 strengths", "21 weaknesses"]', 1),
        ("['23', '21']", "List", "Answer: 23 strengths and 22 weaknesses", 0),
        ("['red', 'gold']", "List", 'Answer:\n```json\n["gold", "red"]\n```', 1),
        ("Miller's Path.", "Str", "Answer: Miller’s Path [1].", 1),
    ],
)
def test_real_shapes_of_reply(gold, answer_format, text, expected):
    assert accuracy(gold, answer_format, text).value == expected


@pytest.mark.parametrize("lead_in", ["", "Answer: "])
def test_the_gold_as_the_reply_gets_the_authors_score(lead_in):
    rows = json.loads(shared("mmlongbench/data/samples.json").read_bytes())
    golds = [(str(row["answer"]), row["answer_format"]) for row in rows]
    assert len(golds) == 1082
    assert [
        g for g, kind in golds if accuracy(g, kind, lead_in + g).value != official_score(g, g, kind)
    ] == []


def test_the_report_says_whose_short_answers_were_scored(run):
    arguments = ["+benchmark=mmlongbench", f"benchmark.path={shared('mmlongbench')}", "benchmark.limit=2"]
    assert "judge=short-answer" in run(*arguments, "scenario=closed-book", "model=extractive").out


@pytest.mark.parametrize("text", ["Page 1 has 6 people.\nPage 2 has 6", "So far:\nAnswer: 6"])
def test_a_reply_cut_off_is_not_graded_on_its_last_line(text):
    score = accuracy("6", "Int", text, truncated=True)
    assert (score.value, score.unparsed) == (0, True)


@given(st.text(), st.text(), st.sampled_from(["Int", "Float", "Str", "List", "None"]))
def test_any_text_scores_between_0_and_1(gold, text, answer_format):
    assert 0 <= accuracy(gold, answer_format, f"Answer: {text}").value <= 1


def test_f1_is_the_authors(run, demo, router):
    router.reply = lambda body: (
        "Answer: 36" if "How many" in body["messages"][0]["content"] else "Not answerable"
    )
    ran = run(*demo, "scenario=closed-book", "model=openai/gpt-5")
    answerable = ran.scores.filter(ran.scores["source"] != "none")
    recall = answerable["accuracy"].sum() / len(answerable)
    precision = answerable["accuracy"].sum() / (ran.scores["answer"] != "Not answerable").sum()
    assert 0 < ran.value("f1") == pytest.approx(2 * precision * recall / (precision + recall))
