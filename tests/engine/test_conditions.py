"""What a run was given, and what it says of that."""

import shutil

import pytest

from tests.support.product import DEMO, ROOT, questions, read_lines, write, write_lines
from tests.support.recordings import single
from tests.support.router import text_of
from tests.support.servers import Answer

CHECK = "benchmark.checks.short={check: matches, value: A}"


def edit_gold():
    rows = read_lines("questions.jsonl")
    write_lines("questions.jsonl", [rows[0] | {"answer": "B"}, *rows[1:]])


def test_a_replay_says_when_its_data_differs(run, cli):
    first = run(*single(["A", "B"]))
    shutil.copy(first.folder / "experiment.yaml", "committed.yaml")
    assert run("run", "committed.yaml").report["cautions"] == []
    edit_gold()
    replay = run("run", "committed.yaml")
    assert "gold answers differ from those that the record's run had" in replay.report["cautions"][0]
    assert (replay.folder / "experiment.yaml").read_bytes() != (first.folder / "experiment.yaml").read_bytes()
    assert "gold answers differ" in cli("rescore", replay.folder, status=0).out
    assert "gold answers differ" in run("run", "committed.yaml", "-m", "run.label=a,b").out
    assert "The gold changed" in cli("rescore", first.folder, status=0).out


def test_a_replay_says_when_its_documents_differ(run):
    write("documents/a.md", "The answer to question 0 is A.")
    first = run(*questions(1), "scenario=single", "benchmark.documents=documents", "model=extractive")
    write("documents/b.md", "More.")
    assert "The documents differ" in run("run", first.folder).report["cautions"][0]
    assert run("run", first.folder, "scenario=closed-book").report["cautions"] == []


def test_a_replay_says_when_its_recording_differs(run):
    first = run(*single(["A", "A"]))
    single(["A", "B"])
    assert "recording or address behind arm rag is not" in run("run", first.folder).report["cautions"][0]


def test_an_earlier_record_is_held_against_the_state_beside_it(run, project):
    shutil.copytree(ROOT / "tests/fixtures/format-1", project, dirs_exist_ok=True)
    assert "differ from those" not in run("run", "run/experiment.yaml").out
    assert "differ from those" in run("run", "run/experiment.yaml", "benchmark.limit=1").out


@pytest.mark.parametrize("is_earlier_record", [False, True])
def test_a_first_check_changes_no_prompt(run, cli, router, is_earlier_record):
    ran = run(*questions(3))
    record = ran.folder / "experiment.yaml"
    if is_earlier_record:
        write(record, record.read_text(encoding="utf-8").replace("  short_answers: true\n", ""))
    cli("rescore", ran.folder, CHECK, status=0)
    cli("resume", ran.folder, status=0)
    assert (ran.value("pass"), run("run", record).value("pass"), len(router.chats)) == (1, 1, 3)


def test_nor_does_dropping_the_last(run, cli, router):
    ran = run(*questions(3), CHECK)
    cli("rescore", ran.folder, "~benchmark.checks.short", status=0)
    assert (ran.report["primary_metric"], len(router.chats)) == ("accuracy", 3)


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("reranker=local", "add scenario=rerank"),
        ("baseline_system=embedded", "add scenario=versus"),
        ("native_model=openai/gpt-5", "add scenario=cost-arbitrage"),
        ("vision_model=openai/gpt-5", "vision_model is set, but"),
        ("judge_model.name=openai/gpt-5", "judge_model is set, but"),
        ("system.embedder.name=other", "system.embedder is set, but"),
        ("ingest.text_model=vision_model", "ingest.text_model is set, but"),
    ],
)
def test_a_setting_that_no_arm_uses_is_named(run, demo, setting, said):
    assert said in run(*demo, "scenario=single", "benchmark.limit=1", setting).out


def test_settings_that_are_used_are_not(run, demo, router):
    chosen = ["native_model=openai/gpt-5", "model=openai/gpt-5", "vision_model=openai/gpt-5", "ingest=vision"]
    ran = run(*demo, "scenario=cost-arbitrage", "benchmark.limit=1", "system.top_k=3", *chosen)
    assert "is set, but" not in ran.out


def test_an_arm_named_as_its_context_is_not_its_own_parent(run, cli, demo, router):
    router.reply = lambda body: (
        Answer("down", 500) if "Tarn" in text_of(body).rpartition("Question")[2] else "A"
    )
    arms = ["scenario=closed-book", "scenario.arms.text.context=text", "scenario.arms.none.context=none"]
    ran = run(*demo, *arms, "model=openai/gpt-5", "run.retry.attempts=1", status=3)
    router.reply = lambda body: "A"
    cli("resume", ran.folder, status=0)
    assert [arm["failed"] for arm in ran.report["arms"].values()] == [0, 0, 0]


def test_a_ranking_has_no_metric_deeper_than_itself(run):
    write("cases.csv", "question,relevant\nWhich kiln has a mirror or a ferry?,kiln-manual.pdf")
    arguments = ["+benchmark=table", "benchmark.path=cases.csv", f"benchmark.documents={DEMO}"]
    arguments += ["benchmark.columns.documents=relevant", "scenario=retrieval", "system.top_k=3"]
    ran = run(*arguments)
    assert (ran.value("hit@3"), ran.value("recall@10")) == (1, None)
    assert "rag has no mrr@10, recall@10. It returns only 3 results; raise system.top_k" in ran.out
    assert run(*arguments, "system.top_k=9").value("recall@10") == 1  # fewer than 9 pages match
    needed = run(*arguments, "benchmark.retrieval_metric=mrr@10", "gate.floors.recall@10=0.5")
    assert needed.value("recall@10") == 1
    assert any("measured short on mrr@10, recall@10" in text for text in needed.report["cautions"])
