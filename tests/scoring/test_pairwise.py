import json
import re
from pathlib import Path

import openpyxl
import pytest

from evalkit.scoring.pairwise import read_pick
from tests.support.product import shared, write_lines
from tests.support.recordings import recording
from tests.support.router import completion, text_of


def shown(body):
    """The fenced data of a judge's request, by name."""
    return {
        name: text
        for name, _, text in re.findall(r"<(\w+) (\w{10})>\n(.*?)\n</\1 \2>", text_of(body), re.DOTALL)
    }


def prefers_good(body):
    data = shown(body)
    first, second = ("good" in data[name] for name in ("reply_A", "reply_B"))
    return f"It reads better.\nVERDICT: {'TIE' if first == second else 'A' if first else 'B'}"


def without_gold(count, **columns):
    rows = (
        {"id": f"q{n}", "question": f"Question {n}?"} | {k: v(n) for k, v in columns.items()}
        for n in range(count)
    )
    return ["+benchmark=table", f"benchmark.path={write_lines('questions.jsonl', rows)}"]


def pair(baseline, rag, **columns):
    files = {"baseline_system": recording("old", baseline), "system": recording("new", rag)}
    systems = [item for key, path in files.items() for item in (f"{key}=recorded", f"{key}.path={path}")]
    return [*without_gold(len(rag), **columns), "scenario=versus", *systems, "judge=pairwise"]


@pytest.fixture
def judge(router):
    router.reply = prefers_good
    return router


@pytest.mark.parametrize(
    ("name", "counts", "right", "first"),
    [("GPT-4", (40, 55, 5), 93, 101), ("ChatGPT", (27, 44, 29), 67, 121)],
)
def test_llmbar(run, router, name, counts, right, first):
    rows = json.loads(shared("llmbar", f"{name}.json").read_bytes())

    def replay(body):
        data = shown(body)
        row = next(row for row in rows if row["input"].strip() == data["question"])
        is_swapped = {row["output_1"].strip(): False, row["output_2"].strip(): True}[data["reply_A"]]
        return row["results"][0][f"swap = {is_swapped}"]["completion"][0]

    router.reply = replay
    arguments = pair([row["output_2"] for row in rows], [row["output_1"] for row in rows])
    write_lines("questions.jsonl", ({"id": f"q{n}", "question": row["input"]} for n, row in enumerate(rows)))
    ran = run(*arguments)
    found = ran.report["pairwise"]
    assert (found["wins"], found["losses"], found["ties"]) == counts and found["order_decided"] == counts[2]
    assert (found["first_shown_picked"], len(router.chats)) == (first, 200)
    values = ran.scores.filter(arm="rag")["preference"]
    assert sum(value == 2 - row["label"] for value, row in zip(values, rows, strict=True)) == right
    sizes = [len(row["output_1"].strip()) - len(row["output_2"].strip()) for row in rows]
    longer = [
        (size > 0) == (value == 1) for size, value in zip(sizes, values, strict=True) if size and value != 0.5
    ]
    assert (found["longer_won"], found["unequal_in_length"]) == (sum(longer), len(longer))


def test_a_blind_clustered_verdict_with_no_gold(run, cli, judge, browse):
    rag = ["<think>I am rag</think>good [S1]"] * 30 + ["bad"] * 5 + ["same"] * 5
    arguments = pair(["a poor reply"] * 30 + ["good"] * 5 + ["same"] * 5, rag, topic=lambda n: n % 10)
    arguments += ["benchmark.cluster=topic", "judge.pairwise.criteria=It cites the law."]
    assert re.search(r"total +70 ", run("plan", *arguments).out)
    ran = run(*arguments, "run.budget_usd=5", brief=True)
    (found,) = ran.report["comparisons"]
    assert (found["a"], found["verdict"], found["delta"], found["clusters"]) == ("rag", "a_better", 0.625, 10)
    assert "rag wins 30, ties 5 and loses 5" in " ".join(ran.out.split()) and len(judge.chats) == 70
    prompts = " ".join(map(text_of, judge.chats))
    assert "It cites the law." in prompts and not re.search(r"\brag\b|baseline|S1|\.jsonl", prompts)
    assert "the longer reply won 5 of 35" in browse(ran.folder).inner_text("body")
    assert "no call to pay for" in cli("rescore", ran.folder, status=0).err and len(judge.chats) == 70


def test_a_judge_that_goes_by_the_order_names_no_winner(run, router):
    router.reply = lambda body: "VERDICT: A"
    report = run(*pair(["poor"] * 20, ["good"] * 20)).report
    assert (report["pairwise"]["ties"], report["pairwise"]["order_decided"]) == (20, 20)
    assert report["comparisons"][0]["verdict"] == "undecided"


def test_a_failure_is_no_loss_and_is_not_forgotten(run, judge):
    ran = run(*pair([None] * 10 + ["good"] * 10, ["poor"] * 20))
    (found,) = ran.report["comparisons"]
    assert (found["n"], found["delta"], found["failures_as_wrong"]["delta"]) == pytest.approx((10, -1, 0))
    assert (ran.value("preference", "rag"), ran.arm("rag")["failed"], found["verdict"]) == (0, 0, "undecided")
    assert (ran.report["pairwise"]["wins"], ran.report["pairwise"]["without_verdict"]) == (0, 10)


def test_replies_that_were_cut_off_could_have_won(run, judge):
    arguments = pair(["good"] * 40, ["poor"] * 40)
    write_lines("new.jsonl", ({"id": f"q{n}", "reply": "poor", "truncated": n < 20} for n in range(40)))
    (found,) = run(*arguments).report["comparisons"]
    assert found["verdict"] == "undecided" and "A handicap of rag" in found["withheld"]


def test_no_verdict_is_a_failure_that_a_resume_retries(run, cli, judge):
    judge.reply = lambda body: "Both have merit." if shown(body)["reply_A"] == "poor" else prefers_good(body)
    ran = run(*pair(["poor"] * 3, ["good"] * 3), status=3)
    assert (ran.report["pairwise"]["ties"], ran.report["pairwise"]["without_verdict"]) == (0, 3)
    judge.reply, before = prefers_good, len(judge.chats)
    cli("resume", ran.folder, status=0)
    assert (ran.report["pairwise"]["wins"], len(judge.chats) - before) == (3, 3)


def test_long_answers_are_asked_for_and_another_metric_can_lead(run, router):
    router.reply = lambda body: prefers_good(body) if shown(body) else f"good, by {body['model']}"
    arms = ["scenario=closed-book", "scenario.arms.dear.model=native_model", "judge=pairwise"]
    ran = run(*without_gold(8, answer=lambda n: "good"), *arms, "benchmark.metric=contains_answer")
    assert "shortest" not in str(router.chats) and ran.report["comparisons"][0]["metric"] == "contains_answer"
    assert "No winner between dear and closed_book on preference" in " ".join(ran.out.split())
    assert "needs two arms" in run(*without_gold(2), "scenario=closed-book", "judge=pairwise", status=2).err


@pytest.mark.parametrize(
    ("verdict", "pick"),
    [
        ("A is vague.\n**Verdict:** B", "b"),
        ("<think>VERDICT: B</think>Reply A is right. VERDICT: A", "a"),
        ("VERDICT: TIE", "tie"),
        ("Verdict: Reply B is better.", "b"),
        ("[[A]]", "a"),
        ('```json\n{"reason": "x", "winner": "B"}\n```', "b"),
        ("VERDICT: B\nIt is fuller than A.", "b"),
        ("Verdict: a tie", "tie"),
        ("The verdict is a hard one.", None),
        ("VERDICT: A or B", None),
        ("VERDICT: A\nVERDICT: B\nWho knows?", None),
        ("A good reply, both.", None),
        ("", None),
    ],
)
def test_reading_a_pick(verdict, pick):
    assert read_pick(verdict) == pick


def test_labels(run, cli, judge):
    ran = run(*pair(["poor"] * 30, ["good"] * 20 + ["good, and false"] * 10))
    cli("label", ran.folder, status=0)
    book = openpyxl.load_workbook(ran.folder / "labels.xlsx")
    header, *rows = book.active.iter_rows()
    assert [cell.value for cell in header][3:] == ["reply A", "reply B", "better"]
    assert 5 < sum(row[3].value == "poor" for row in rows) < 25
    for row in rows:
        row[5].value = "b" if row[4].value == "good" or "false" in row[3].value else "A"
    book.save("filled.xlsx")
    cli("label", ran.folder, "filled.xlsx", status=0)
    check = ran.arm("rag")["labels"]["preference"]
    assert (check["n"], check["agreement"], check["corrected"]["value"]) == (
        30,
        pytest.approx(2 / 3),
        pytest.approx(2 / 3),
    )
    rows[0][5].value = "maybe"
    book.save("filled.xlsx")
    assert "is not A, B or tie" in cli("label", ran.folder, "filled.xlsx", status=2).err


def test_labels_beside_another_judge(run, cli, judge):
    judge.reply = lambda body: prefers_good(body) if "reply_A" in shown(body) else "VERDICT: CORRECT"
    ran = run(*pair(["poor"] * 2, ["good"] * 2, answer=lambda n: "good"), "judge=[pairwise,correctness]")
    cli("label", ran.folder, status=0)
    for name, column, label in (("pair-labels.xlsx", "F", "tie"), ("labels.xlsx", "E", "yes")):
        book = openpyxl.load_workbook(ran.folder / name)
        book.active[f"{column}2"] = label
        book.save(name)
        assert "added 1 labels" in cli("label", ran.folder, name, status=0).err
    assert list(
        json.loads((ran.folder / "metric_labels.json").read_bytes())["preference"]["rag"].values()
    ) == [0.5]


def test_a_gate_on_the_preference_watches_only_the_arm_under_test(run, cli, judge):
    weak, strong = (run(*pair(["so-so"] * 20, [reply] * 20)).folder for reply in ("poor", "good"))
    cli("compare", weak, strong, status=0)
    assert "rag: no significant drop" in cli("compare", strong, weak, status=1).out


def test_a_gate_on_the_replies_of_a_baseline_run(run, cli, judge):
    def build(name, replies):
        system = ["system=recorded", f"system.path={recording(name, replies)}"]
        return run(
            *without_gold(20, answer=lambda n: "x"), *system, "gate.floors.accuracy=0", folder=name
        ).folder

    old, same, worse = (
        build("a", ["good"] * 20),
        build("b", ["as good"] * 18 + ["poor"] * 2),
        build("c", ["poor"] * 20),
    )
    assert "wins 0, ties 18 and loses 2" in cli("compare", old, same, "judge=pairwise", status=0).out
    cli("compare", old, same, "judge=pairwise", "gate.tolerance=0.05", status=1)
    cli("compare", worse, old, "judge=pairwise", status=0)
    cli("compare", old, worse, "judge=pairwise", status=1)
    assert (
        "no significant drop | FAIL" in Path("c/gate.md").read_text(encoding="utf-8")
        and len(judge.chats) == 76
    )
    cli("baseline", old, "old.json", status=0)
    assert "Name its run folder" in cli("compare", "old.json", worse, "judge=pairwise", status=2).err


def test_a_tuning_can_go_by_the_preference(run, judge):
    judge.reply = lambda body: completion(prefers_good(body))
    arguments = [
        *pair(["so-so"] * 30, ["poor"] * 30),
        f"system.path=new.jsonl,{recording('better', ['good'] * 30)}",
    ]
    tune = run("tune", *arguments).report["tune"]
    assert (tune["best"], tune["held_out"]["value"], tune["verdict"]) == (
        {"system.path": "better.jsonl"},
        1,
        "better",
    )
