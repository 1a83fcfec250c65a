import json

import pytest

from tests.support.product import DEMO, questions, read_lines, write, write_lines
from tests.support.recordings import recording, single, versus
from tests.support.router import completion, kinds, text_of

TWO_MODELS = ["scenario.arms.other.model=native_model", "native_model=openai/gpt-5"]


def number(body):
    return int(text_of(body).split("Question ")[1].split("?")[0])


def other_model(cut_off, wrong=0, text=""):
    """The arm `other` is cut off on its first cases, and wrong on the next; `closed_book` is always right."""

    def reply(body):
        if body["model"] != "openai/gpt-5" or number(body) >= cut_off + wrong:
            return "A"
        return completion(text, finish="length") if number(body) < cut_off else "B"

    return reply


@pytest.mark.parametrize(
    ("text", "stopping"),
    [("", []), ("", ["run.stop_early=true"]), ("Answer: B\n\nWait. On a second look", [])],
)
def test_truncation_that_could_explain_the_gap_names_no_winner(run, cli, router, text, stopping):
    router.reply = other_model(cut_off=34, wrong=2, text=text)
    ran = run(*questions(40), *TWO_MODELS, *stopping)
    (comparison,) = ran.report["comparisons"]
    assert comparison["p_adjusted"] < 0.05 and comparison["verdict"] == "undecided"
    assert "beats" not in ran.out and "cut off at 16,000 tokens. Raise native_model.max_tokens" in ran.out
    assert "beats" not in cli("rescore", ran.folder, status=0).out


def test_a_gap_that_truncation_cannot_explain_keeps_its_winner(run, router):
    router.reply = other_model(cut_off=3, wrong=20)
    ran = run(*questions(40), *TWO_MODELS)
    assert ran.report["comparisons"][0]["verdict"] == "a_better" and "3 replies were cut off" in ran.out


@pytest.mark.parametrize(
    "scoring",
    [["judge=correctness", "benchmark.metric=judge_accuracy"], ["judge=rubric", "benchmark.metric=coverage"]],
)
def test_a_judge_does_not_hide_truncation(run, router, scoring):
    answer = other_model(cut_off=30, text="First I add 17 and")

    def reply(body):
        if "<reply" not in text_of(body):
            return answer(body)
        is_cut = "First I add" in text_of(body)
        grades = json.dumps({"coverage": 0 if is_cut else 2, "readability": 1})
        return grades if "coverage" in text_of(body) else f"VERDICT: {'INCORRECT' if is_cut else 'CORRECT'}"

    router.reply = reply
    ran = run(*questions(40), *TWO_MODELS, *scoring)
    assert (ran.arm("other")["truncated"], ran.report["comparisons"][0]["verdict"]) == (30, "undecided")


def test_a_recording_that_ends_in_its_reasoning_is_no_loser(run):
    ran = run(*versus(["<think>Let me see"] * 30, ["A"] * 30))
    assert ran.report["comparisons"][0]["verdict"] == "undecided" and "Raise the output limit" in ran.out


@pytest.mark.parametrize(
    ("reply", "columns"),
    [
        (completion("Let me see", finish="length"), {}),
        (completion("", finish="length"), {}),
        (
            {"role": "assistant", "content": [{"type": "text", "text": "Well"}], "stop_reason": "max_tokens"},
            {},
        ),
        ("Let me see", {"Finish Reason": "MAX_TOKENS"}),
        ("", {"truncated": True}),
    ],
)
def test_nor_is_one_that_says_it_was_cut_off(run, reply, columns):
    arguments = versus(["A"] * 30, ["A"] * 30)
    recording("replies", [reply] * 30, **columns)
    ran = run(*arguments)
    assert (ran.arm("rag")["truncated"], ran.report["comparisons"][0]["verdict"]) == (30, "undecided")


@pytest.mark.parametrize(
    ("response", "path", "truncated"),
    [
        (completion("Let me see", finish="length"), "choices[0].message.content", 2),
        (completion(None, finish="length"), "choices[0].message.content", 2),
        ({"answer": "Well", "incomplete_details": {"reason": "max_output_tokens"}}, "answer", 2),
        ({"answer": "Well", "truncated": False, "reason": "length"}, "answer", 0),
    ],
)
def test_a_service_can_say_that_it_was_cut_off(run, serve, response, path, truncated):
    service = ["system=http", f"system.url={serve(lambda request: response).url}", f"system.answer='{path}'"]
    assert run(*questions(2), "scenario=single", *service, status=0).arm()["truncated"] == truncated


def test_runs_over_different_documents_say_so(run, cli):
    arguments = [*questions(2), "scenario=single", "benchmark.documents=documents", "model=extractive"]
    for name in ("first", "same", "other"):
        write("documents/a.md", "Question 0 is B." if name == "other" else "Question 0 is A.")
        run(*arguments, folder=name)
    assert cli("report", "first", "same", "--out", "a", folder="a", status=0).report["cautions"] == []
    ran = cli("report", "first", "other", "--out", "b", folder="b", status=0)
    assert "not all given the same documents" in ran.report["cautions"][0]
    assert len({row["factors"]["corpus"] for row in ran.report["leaderboards"][0]["rows"].values()}) == 2
    assert "The documents differ" in cli("compare", "first", "other").out


def test_a_context_that_was_cut_is_a_handicap(run, demo):
    ran = run(*demo, "scenario.arms.native.cut_to_chars=20")
    assert ran.report["comparisons"][0]["verdict"] == "undecided" and "drop cut_to_chars" in ran.out


@pytest.mark.parametrize(
    ("sweep", "has_winner"),
    [
        (["vision_model.max_tokens=5,500"], False),
        (["vision_model.max_tokens=5", "model=anthropic/claude-sonnet-4.5,openai/gpt-5"], True),
    ],
)
def test_cut_off_descriptions_are_a_handicap_unless_both_arms_have_them(run, cli, router, sweep, has_winner):
    def reply(body):
        if "image_url" in kinds(body):
            return completion("A chart of", finish="length") if body["max_tokens"] == 5 else "A whole chart."
        return "A" if "A whole chart" in text_of(body) or body["model"] == "openai/gpt-5" else "B"

    router.reply = reply
    table = [*questions(20)[:2], "benchmark.columns.scope=scope"]
    rows = [row | {"scope": "orchard-survey.pdf"} for row in read_lines("questions.jsonl")]
    write_lines("questions.jsonl", rows)
    ran = run("-m", *table, f"benchmark.documents={DEMO}", "scenario=single", "ingest=vision", *sweep)
    (comparison,) = ran.report["comparisons"]
    assert comparison["p_adjusted"] < 0.05 and (comparison["verdict"] != "undecided") == has_winner
    assert has_winner or "Raise vision_model.max_tokens" in comparison["withheld"]
    assert ("beats" in cli("rescore", ran.folder, status=0).out) == has_winner


def test_a_sweep_states_caps_temperatures_and_truncations(run, router, browse):
    router.reply = other_model(cut_off=34)
    ran = run("-m", *questions(40), "model=openai/gpt-5,anthropic/claude-sonnet-4.5")
    (board,) = ran.report["leaderboards"]
    assert [c["verdict"] for c in board["comparisons"]] == ["undecided"]
    cells = browse(ran.folder).locator("#figures table").first.locator("tr").all_inner_texts()
    assert "max tokens\ttemperature\teffort\ttruncated" in cells[0]
    assert "4,096\t0\tdefault\t0" in cells[1] and "16,000\tdefault\tdefault\t34" in cells[2]


def test_arms_with_unequal_caps_are_announced(run, demo, router):
    ran = run(*demo, "scenario=cost-arbitrage", "model=openai/gpt-5", "ingest=text", "benchmark.limit=2")
    assert "The arms differ in max_tokens: native 4,096, rag 16,000." in ran.report["warnings"]


@pytest.mark.parametrize("reuse", ["true", "false"])
def test_arms_that_send_identical_requests_are_no_comparison(run, demo, router, reuse):
    ran = run(*demo, "scenario=diagnose", "model=openai/gpt-5", f"run.reuse={reuse}", "benchmark.limit=6")
    assert [c["a"] for c in ran.report["comparisons"]] == ["rag", "long_context", "oracle"]
    assert "stuffed and rag are not compared: they sent identical requests" in ran.out


def test_identical_arms_do_not_hold_up_an_early_stop(run, router):
    router.reply = other_model(cut_off=0, wrong=200)
    ran = run(*questions(200), *TWO_MODELS, "scenario.arms.twin.context=none", "run.stop_early=true")
    assert ran.report["early_stop"]["cases"] < 50
    assert [c["verdict"] for c in ran.report["comparisons"]] == ["a_better", "b_better"]


def test_one_system_in_both_arms_is_no_comparison(run):
    arguments = versus(["A"] * 5, ["A"] * 5)
    ran = run(*arguments, "baseline_system.path=replies.jsonl")
    assert ran.report["comparisons"] == [] and "the same system" in ran.out


@pytest.mark.parametrize(
    ("documents", "settings", "limit"),
    [
        (4, ["benchmark.columns.scope=file"], "these 4 documents"),
        (1, ["benchmark.columns.scope=file"], "this document"),
        (10, ["benchmark.columns.scope=file", "benchmark.cluster=none"], "these 10 documents"),
        (4, ["benchmark.columns.documents=file"], "these 4 documents"),
        (4, ["benchmark.columns.slices=[file]", "benchmark.cluster=file"], "these 4 clusters"),
        (4, ["benchmark.columns.scope=file", "run.stop_early=true"], "these 4 documents"),
        (10, ["benchmark.columns.scope=file"], None),
        (4, [], None),
    ],
)
def test_a_verdict_that_cannot_allow_for_clusters_says_so(run, documents, settings, limit):
    arguments = versus(["B"] * 40, ["A"] * 40)
    rows = read_lines("questions.jsonl")
    write_lines("questions.jsonl", (row | {"file": f"{n % documents}.pdf"} for n, row in enumerate(rows)))
    ran = run(*arguments, *settings)
    verdict = next(line for line in ran.out.splitlines() if "beats" in line).partition(". ")[0]
    assert ran.report["comparisons"][0]["limited_to"] == limit
    assert verdict.endswith(f"on {limit} alone" if limit else "cases")


def sweep_of(**replies):
    arguments = single(["A"] * len(next(iter(replies.values()))))
    paths = ",".join(str(recording(name, listed, cost_usd=0.01)) for name, listed in replies.items())
    return ["-m", *arguments[:-1], f"system.path={paths}"]


def test_an_arm_that_answered_little_does_not_lead(run):
    ran = run(*sweep_of(few=["A"] * 3 + [None] * 97, most=["A"] * 90 + ["B"] * 10, half=["A", "B"] * 50))
    (board,) = ran.report["leaderboards"]
    assert (list(board["rows"]), board["pareto_front"]) == (["1/rag", "2/rag", "0/rag"], ["1/rag"])
    assert "highest accuracy with unanswered cases as wrong, 90.0%" in (ran.folder / "report.html").read_text(
        "utf-8"
    )


def test_nor_does_one_that_was_stopped_after_three_cases(run, cli, router):
    router.reply = lambda body: "A" if body["model"] != "openai/gpt-5" or number(body) < 90 else "B"
    run(*questions(100), "model=openai/gpt-5", folder="all/whole")
    stopped = run(
        *questions(100),
        "model.max_tokens=10",
        "run.budget_usd=0.004",
        "run.concurrency=1",
        folder="all/stopped",
        status=3,
    )
    assert stopped.value() == 1
    (board,) = cli("report", "all", folder="all", status=3).report["leaderboards"]
    assert next(iter(board["rows"])) == "whole/closed_book"


def test_a_shared_arm_is_one_row_in_whatever_order_its_replies_came(run, cli, router):
    router.reply = lambda body: completion("A", cost=[0.1, 0.2, 0.3][number(body)])
    for job, backwards in (("a", False), ("b", True)):  # 0.1 + 0.2 + 0.3 is not 0.3 + 0.2 + 0.1
        ran = run(*questions(3), folder=f"all/{job}")
        write_lines(
            ran.folder / "replies.jsonl", sorted(ran.rows, key=lambda row: row["case"], reverse=backwards)
        )
    (board,) = cli("report", "all", folder="all", status=0).report["leaderboards"]
    assert [row["jobs"] for row in board["rows"].values()] == [["a", "b"]]


def test_a_sweep_against_one_baseline(run, cli):
    arguments = sweep_of(w="AB" * 20, x="A" * 40, y="B" * 40, z="AAAB" * 10)

    def pairs(ran):
        return [(c["a"], c["b"]) for c in ran.report["comparisons"]]

    assert "Did you mean" in run(*arguments, "run.baseline=0/rga", status=2).err
    ran = run(*arguments, "run.baseline=0")
    assert pairs(ran) == [("1/rag", "0/rag"), ("3/rag", "0/rag"), ("2/rag", "0/rag")]
    assert min(c["p_adjusted"] / c["p"] for c in ran.report["comparisons"]) <= 3
    assert len(pairs(cli("report", ran.folder, folder=ran.folder, status=0))) == 3
    other = cli("report", ran.folder, "--baseline", "2/rag", folder=ran.folder, status=0)
    assert {b for _, b in pairs(other)} == {"2/rag"}
    assert "Add -m" in run(*single(["A"]), "run.baseline=0", status=2).err


def test_runs_under_different_judges_are_ranked_apart(run, router):
    router.reply = lambda body: "VERDICT: CORRECT"
    judged = [
        "judge=correctness",
        "benchmark.metric=judge_accuracy",
        "judge_model=openai/gpt-5,openai/gpt-5.4-mini",
    ]
    ran = run("-m", *single(["A"] * 3), *judged)
    assert [board["judge"] for board in ran.report["leaderboards"]] == ["openai/gpt-5", "openai/gpt-5.4-mini"]
    assert ran.report["comparisons"] == [] and "not paired" in ran.out


def test_a_verdict_counts_each_document_once(run):
    """A case with no document adds none, and one with two adds no third."""
    arguments = versus(["B"] * 40, ["A"] * 40)
    files = ["a.pdf", "b.pdf", "a.pdf, b.pdf", "a.pdf", ""]
    rows = read_lines("questions.jsonl")
    write_lines("questions.jsonl", (row | {"file": files[n % 5]} for n, row in enumerate(rows)))
    ran = run(*arguments, "benchmark.columns.documents=file")
    assert ran.report["comparisons"][0]["limited_to"] == "these 2 documents"
