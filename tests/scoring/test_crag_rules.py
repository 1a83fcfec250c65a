"""CRAG's score, against a reference written from the dataset's description, and as a metric from -1 to 1."""

import itertools
import re

import numpy as np
import pytest

from evalkit.stats.intervals import bounded_interval, spread
from tests.support.crag import crag, replying, row
from tests.support.product import needs, write
from tests.support.router import number_of, text_of
from tests.support.servers import Answer

GOLDS = [
    ["blue"],
    ["Blue", "navy"],
    ["invalid question"],
    ["invalid question", "navy"],
    ["navy", "Invalid premise"],
    ["i don't know"],
]
REPLIES = [
    *("blue", " BLUE\n", "blue.", "Answer: blue", "navy", "dark navy", "red"),
    *("I don't know", "Sorry, i DON'T KNOW, maybe blue", "I don’t know", "I do not know", "Not answerable"),
    *("invalid question", "That is INVALID.", "It was invalidated; navy", "invalid, or I don't know"),
    *(
        "no " * 70 + "I don't know",
        "no " * 75 + "I don't know",
        "no " * 74 + "invalid",
        "no " * 75 + "invalid",
    ),
    *("no " * 74 + "navy", "no " * 75 + "navy"),
]
PAIRS = list(itertools.product(GOLDS, REPLIES))
RIGHT, WRONG, MISSING = "blue", "invalid", "I don't know"


def reference(golds, reply, judge):
    """1, -1 or 0 for missing; None if a judge is needed and there is none. Here each word is one token."""
    reply = " ".join(reply.split(" ")[:75]).strip().lower()
    if "i don't know" in reply:
        return 0
    verdicts = []
    for gold in map(str.lower, golds):
        if reply == gold or ("invalid" in reply and "invalid" in gold):
            verdicts.append(True)
        elif "invalid" in reply or "invalid" in gold:
            verdicts.append(False)
        else:
            verdicts.append(judge and judge(gold, reply))
    return 1 if any(verdicts) else None if None in verdicts else -1


def holds_gold(gold, reply):
    return gold in reply


def judging(body):
    golds, reply = (
        re.search(rf"<{name} \w+>\n(.*?)\n</", text_of(body), re.DOTALL)[1].lower()
        for name in ("accepted_answers", "reply")
    )
    return f"VERDICT: {'CORRECT' if any(holds_gold(gold, reply) for gold in golds.split(chr(10))) else 'INCORRECT'}"


def every_kind():
    rows = [row(n, golds[0], alt_ans=golds[1:]) for n, (golds, _) in enumerate(PAIRS)]
    return [*crag(rows), *replying([reply for _, reply in PAIRS])]


def blue(count):
    return crag([row(n) for n in range(count)])


def test_without_a_judge_the_undecided_are_named_and_not_wrong(run):
    expected, ran = [reference(*pair, None) for pair in PAIRS], run(*every_kind())
    assert ran.scores["crag_score"].to_list() == [value or 0 for value in expected]
    for rate, value in {"accuracy": 1, "hallucination": -1, "missing": 0, "undecided": None}.items():
        assert ran.value(rate) == pytest.approx(expected.count(value) / len(PAIRS))
    figure = ran.arm()["metrics"]["crag_score"]
    assert figure["failures_as_wrong"] == figure["value"] and ran.arm()["failed"] == 0
    lowest = sum(-1 if value is None else value for value in expected) / len(PAIRS)
    assert f"cannot decide {expected.count(None)} of {len(PAIRS)} replies" in ran.report["cautions"][0]
    assert f"between {lowest:.1%} and" in ran.report["cautions"][0]
    assert "a refusal is not counted as missing" in ran.out and "only the first 75 tokens" in ran.out


def test_with_a_judge_the_rules_decide_first(run, cli, router):
    router.reply = judging
    ran = run(*every_kind())
    cli("rescore", ran.folder, "judge=correctness", status=0)
    expected = [reference(*pair, holds_gold) for pair in PAIRS]
    assert ran.scores["crag_score"].to_list() == expected
    correct, missing = expected.count(1), expected.count(0)
    assert ran.value("crag_score") == pytest.approx((2 * correct + missing) / len(PAIRS) - 1)
    asked = {number_of(chat) for chat in router.chats}
    assert asked == {n for n, pair in enumerate(PAIRS) if reference(*pair, None) is None}
    assert not ran.report["cautions"] and "undecided" not in ran.report["metrics"]
    movies = [value for n, value in enumerate(expected) if n % 3 == 1]
    sliced = ran.report["other_slices"]["hallucination"]["domain"]["movie"]["rag"]
    assert sliced["value"] == pytest.approx(movies.count(-1) / len(movies))


def test_reasoning_and_citation_marks_are_not_the_reply(run):
    ran = run(*blue(2), *replying(["<think>Invalid? I don't know.</think>blue", "blue [S1]"]))
    assert ran.value("crag_score") == 1


def test_a_tokenizer_makes_the_cut(run):
    try:
        from tokenizers import Tokenizer, decoders, models
    except ImportError:
        needs(False, "the local extra is not installed")
    by_letter = Tokenizer(models.BPE({chr(code): code for code in range(128)}, []))
    by_letter.decoder = decoders.Fuse()
    by_letter.save("tokenizer.json")
    options = [*blue(2), *replying(["-" * 68 + "invalid", "-" * 69 + "invalid"])]
    key = "benchmark.scorers.crag.tokenizer"
    assert run(*options, f"{key}=tokenizer.json").scores["crag_score"].to_list() == [-1, 0]
    assert "cannot be read as a tokenizer" in run(*options, f"{key}=system.jsonl", status=2).err


def test_a_failure_counts_as_minus_one(run, router):
    router.reply = lambda body: Answer({"error": {"code": 400, "message": "No."}}, 400)
    ran = run(*blue(5), *replying([RIGHT, RIGHT, MISSING, None, "navy"]), "judge=correctness", status=None)
    figure = ran.arm()["metrics"]["crag_score"]
    assert (figure["n"], figure["n_with_failures"]) == (3, 5)
    assert (figure["value"], figure["failures_as_wrong"]) == pytest.approx((2 / 3, 0))
    assert -1 < figure["low"] < 0 and figure["value"] < figure["high"] <= 1


def versus(baseline, rag):
    return [*blue(len(rag)), "scenario=versus", *replying(rag), *replying(baseline, "baseline_system")]


def test_a_gap_can_pass_100_points(run):
    ran = run(*versus([WRONG] * 18 + [MISSING, None], [RIGHT] * 20))
    (found,) = ran.report["comparisons"]
    assert (found["delta"], found["failures_as_wrong"]["delta"]) == pytest.approx((-37 / 19, -39 / 20))
    assert -2 <= found["low"] < found["high"] < -1.5 and found["verdict"] == "b_better"


def test_no_winner_while_undecided_replies_could_change_the_gap(run):
    ran = run(*versus(["It is blue."] * 20, [RIGHT] * 20))
    assert ran.report["comparisons"][0]["verdict"] == "undecided" and "no judge has decided" in ran.out
    few = run(*versus(["It is blue.", *[WRONG] * 19], [RIGHT] * 20))
    assert few.report["comparisons"][0]["verdict"] == "b_better"


def test_the_gate_and_the_ranking(run, cli):
    before = run(*blue(20), *replying([WRONG] * 4 + [MISSING] * 16, name="before"))
    cli("baseline", before.folder, "baseline.json", status=0)
    failing = run(*blue(20), *replying([None] * 14 + [MISSING] * 6, name="after"))
    gated = cli("compare", "baseline.json", failing.folder, "gate.failure_tolerance=1", status=1)
    assert "crag_score changed by -50.0 points" in gated.out
    cli("compare", "baseline.json", before.folder, "gate.floors.crag_score=-0.25", status=0)
    cli("compare", "baseline.json", before.folder, "gate.floors.crag_score=-0.15", status=1)
    swept = run("-m", *blue(20), "system=recorded", "system.path=after.jsonl,before.jsonl")
    rows = swept.report["leaderboards"][0]["rows"]
    assert {name: own["standing"] for name, own in rows.items()} == pytest.approx(
        {"1/rag": -0.2, "0/rag": -0.7}
    )
    assert list(rows) == ["1/rag", "0/rag"]
    missing = swept.report["leaderboards"][0]["other_slices"]["missing"]["split"]["test"]
    assert (missing["0/rag"]["value"], missing["1/rag"]["value"]) == pytest.approx((1, 0.8))


def test_the_first_screen_has_the_rates(run):
    ran = run(*blue(4), *replying([RIGHT, WRONG, WRONG, MISSING]), brief=True)
    assert re.search(r"accuracy +hallucination.*\nrag +-25.0% .* 25.0% +50.0%", ran.out)


def test_a_diagnosis_gives_an_undecided_reply_no_fault(run, router):
    router.reply = lambda body: "It is blue."
    ran = run(*blue(2), "scenario=diagnose")
    assert list(ran.arm("rag")["diagnosis"]["causes"]) == ["undecided, and may be right"]


def test_a_tuning_does_not_take_a_failure_for_an_abstention(run):
    replying([RIGHT if n % 2 else None for n in range(80)], name="fails")
    replying([MISSING if n % 4 else RIGHT for n in range(80)], name="abstains")
    ran = run("tune", *blue(80), "system=recorded", "system.path=fails.jsonl,abstains.jsonl")
    assert ran.report["tune"]["best"] == {"system.path": "abstains.jsonl"}


def test_stopping_early(run, router):
    options = [*versus([WRONG, None] * 30, [RIGHT] * 60), "run.stop_early=true"]
    assert "Add judge=correctness" in run(*options, status=2).err
    ran = run(*options, "judge=correctness")
    (found,) = ran.report["comparisons"]
    assert found["verdict"] == "b_better" and found["failures_as_wrong"]["low"] == -2
    assert ran.arm("baseline")["metrics"]["crag_score"]["low"] == -1


@pytest.mark.parametrize(
    "chances", [(0.3, 0.3, 0.4), (0.02, 0.9, 0.08), (0.05, 0.05, 0.9), (0.6, 0.35, 0.05)]
)
@pytest.mark.parametrize("size", [10, 100])
def test_the_interval_covers_the_true_score(chances, size):
    samples = np.random.default_rng(0).choice([-1.0, 0.0, 1.0], (1000, size), p=chances)
    low, high = np.array([bounded_interval(spread(own, np.ones(size), None), -1) for own in samples]).T
    truth = chances[2] - chances[0]
    assert ((low <= truth) & (truth <= high)).mean() >= 0.93 and low.min() >= -1 and high.max() <= 1
    if size == 100:  # and it is not much wider than the normal one
        assert (high - low).mean() < 1.2 * 2 * 1.96 * np.sqrt((chances[0] + chances[2] - truth**2) / size)


def test_a_users_own_signed_metric(run):
    write(
        "signed_scorer.py",
        "from evalkit.records import Metric, Score\nfrom evalkit.scoring import Scorer\n"
        "class Signed(Scorer):\n"
        "    def metrics(self): return {'signed': Metric(lowest=-1)}\n"
        "    def score(self, case, reply): return {'signed': Score(-0.5)}\n",
    )
    ran = run(*blue(2), *replying([RIGHT, None]), "benchmark.scorers.own=signed_scorer.Signed")
    assert ran.arm()["metrics"]["signed"]["failures_as_wrong"] == -0.75


def test_the_page_calls_only_minus_one_wrong(run, browse):
    page = browse(run(*blue(4), *replying([RIGHT, WRONG, MISSING, "navy"])).folder)
    tags = page.locator("#cases .tag").all_inner_texts()
    assert sorted(tags) == ["0", "0", "✓ right", "✗ wrong"]
