import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import evalkit
from tests.engine.test_resume import wait_for_rows
from tests.support.product import COMMAND, questions, read_lines, write_lines
from tests.support.router import completion, kinds, text_of


def varied(body):
    return completion(
        "A panel."
        if "image_url" in kinds(body)
        else ["Answer: 36", "Not answerable"][len(text_of(body) + body["model"]) % 2]
    )


def test_launchers_give_the_same_scores_and_pay_once(router, demo, monkeypatch):
    router.reply = varied
    models = "model=openai/gpt-5,anthropic/claude-sonnet-4.5"
    sweep = ["-m", *demo, "ingest=vision", "scenario=single,symmetric-cheap", models, "run.budget_usd=20"]
    launchers = {
        "serial": [],
        "joblib": ["hydra/launcher=joblib"],
        "submitit": ["hydra/launcher=submitit_local"],
    }
    results = []
    for name, launcher in launchers.items():
        shutil.copytree("outputs/store/ocr", f"{name}-store/ocr")  # only to save time
        monkeypatch.setenv("EVAL_DATA_DIR", f"{name}-store")
        router.requests.clear()
        subprocess.run([*COMMAND, *sweep, *launcher, f"hydra.sweep.dir={name}"], check=True)
        results.append(evalkit.load(name))
        stages = [
            json.loads(path.read_bytes())["stages"]["ingest"] for path in Path(name).glob("*/state.json")
        ]
        assert [
            sum(stage.get(work, 0) for stage in stages) for work in ("documents_extracted", "indexes_built")
        ] == [8, 1]
        assert len(router.chats) == 4 + 2 * 2 * 32
        ledger = json.loads(Path(name, "ledger.json").read_bytes())
        assert sum(account["spent"] for account in ledger.values()) == pytest.approx(
            0.001 * len(router.chats)
        )
    assert len(results[0].scores) == 6 * 32 and 0 < results[0].scores["accuracy"].mean() < 1
    assert all(result.scores.equals(results[0].scores) for result in results[1:])


def test_parallel_jobs_share_one_budget(router):
    router.reply = lambda body: completion("A", cost=0.06)
    sweep = ["-m", *questions(50), "model.temperature=0,1", "run.budget_usd=1", "hydra/launcher=joblib"]
    assert subprocess.run([*COMMAND, *sweep]).returncode == 3
    assert 0.8 < 0.06 * len(router.chats) <= 1


def test_four_shards_merge_to_the_unsharded_scores(run, cli, router):
    router.reply = lambda body: "AB"[len(text_of(body)) % 3 == 0]
    arguments = [*questions(0), "benchmark.columns.slices=topic", "benchmark.cluster=topic"]
    write_lines(
        "questions.jsonl", ({"question": "?" * n, "answer": "A", "topic": n % 11} for n in range(1, 80))
    )
    whole, sharded = run(*arguments), run("-m", *arguments, "run.shard=0,1,2,3", "run.shards=4")
    assert sharded.scores.sort("case").equals(whole.scores.sort("case"))
    assert sharded.arm()["metrics"]["accuracy"] == pytest.approx(whole.arm()["metrics"]["accuracy"])
    topics = [
        {case["cluster"] for case in read_lines(sharded.folder / str(n) / "cases.jsonl")} for n in range(4)
    ]
    assert sum(map(len, topics)) == 11
    cli("compare", whole.folder, sharded.folder, status=0)
    partial = cli("report", *(sharded.folder / n for n in "013"), "--out", "partial", status=3)
    assert "Shards missing: 2" in partial.out
    cli("compare", whole.folder, "partial", status=1)


def test_a_shard_that_an_earlier_release_started_still_merges_after_a_resume(run, cli):
    sharded = run("-m", *questions(4), "model=extractive", "run.shard=0,1", "run.shards=2")
    for path in sharded.folder.glob("*/state.json"):
        state = json.loads(path.read_bytes())
        state["shards"]["run"] = "a fingerprint of fewer keys"
        path.write_text(json.dumps(state), encoding="utf-8")
    cli("resume", sharded.folder / "1", status=0)
    assert "Shards missing" not in cli("report", sharded.folder, status=0).out


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_preempted_job_is_requeued_and_resumes(mock):
    """As Slurm does it: SIGTERM, then the signal on which submitit requeues."""
    import psutil

    server = mock("--latency-ms", 100)
    arguments = ["-m", *questions(300), *server.model, "hydra/launcher=submitit_local", "hydra.sweep.dir=s"]
    sweep = subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True)
    wait_for_rows(sweep, "s/0/replies.jsonl", 20)
    (task,) = (
        child
        for child in psutil.Process(sweep.pid).children(recursive=True)
        if "submitit.core._submit" in child.cmdline()
    )
    task.send_signal(signal.SIGTERM)
    wait_for_rows(sweep, "s/0/replies.jsonl", 60)
    task.send_signal(signal.SIGUSR2)
    errors = sweep.communicate()[1]
    assert sweep.returncode == 0, errors
    assert evalkit.load("s").scores["accuracy"].sum() == 300
    assert server.stats["duplicate_successful_prompts"] <= 8
