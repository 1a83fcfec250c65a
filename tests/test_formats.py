"""What format 1 stored must open in every later version. Never regenerate tests/fixtures/format-1."""

import json
import shutil

import pytest

import evalkit
from evalkit.models import OpenRouter, Prompt
from evalkit.models.cache_keys import reply_key
from tests.support.product import ROOT
from tests.support.router import text_of

GOLDEN = ["+benchmark=table", "benchmark.path=golden.csv", "benchmark.documents=documents", "scenario=single"]


@pytest.fixture
def stored(project):
    shutil.copytree(ROOT / "tests/fixtures/format-1", project, dirs_exist_ok=True)
    return evalkit.load("run")


@pytest.fixture
def provider(stored, router, monkeypatch):
    """The stored data store, and the router at the address that its replies were bought from."""
    monkeypatch.setenv("EVAL_DATA_DIR", "store")
    monkeypatch.setenv("OPENROUTER_BASE_URL", "http://router.test")
    monkeypatch.setenv("http_proxy", router.url)
    router.reply = lambda body: "VERDICT: CORRECT" if "data to be judged" in text_of(body) else "Answer: 3"
    return router


@pytest.mark.parametrize("verb", ["report", "rescore", "resume"])
def test_the_run_folder_opens_whole(cli, stored, verb):
    cli(verb, "run", status=0)
    now = evalkit.load("run")
    columns = [
        name for name in stored.scores.columns if not name.startswith("reason:")
    ]  # wording may improve
    assert now.scores[columns].equals(stored.scores[columns])
    for name, arm in stored.report["arms"].items():
        assert now.report["arms"][name]["metrics"]["pass"] == pytest.approx(arm["metrics"]["pass"])


def test_the_record_replays_and_passes_its_baseline(run, cli, stored):
    cli("compare", "baseline.json", run("run", "run/experiment.yaml").folder, "gate.tolerance=0", status=0)


def test_a_killed_run_buys_only_what_it_lacks_and_keeps_its_ledger(cli, provider):
    # Three replies cost $0.003, and a fourth call, of at most $0.019, was in flight.
    assert "run.budget_usd" in cli("resume", "killed", "run.budget_usd=0.03", status=3).err
    assert provider.chats == []
    resumed = cli("resume", "killed", "run.budget_usd=1", folder="killed", status=0)
    assert (resumed.arm()["answered"], len(provider.chats)) == (6, 3)
    assert resumed.report["spent_usd"] == pytest.approx(0.006)


def test_the_store_still_pays_for_answers_and_verdicts(run, provider):
    its_defaults = [f"{section}=anthropic/claude-sonnet-4.5" for section in ("model", "judge_model")]
    swept = run("-m", *GOLDEN, "ingest=text", "system.top_k=1,2", "judge=correctness", *its_defaults)
    assert (provider.chats, swept.report["spent_usd"]) == ([], 0)


def test_the_store_still_pays_for_pdfs_and_their_text(run, provider):
    arms = ["scenario=closed-book", "+scenario.arms.pdf.context=file", "+scenario.arms.text.context=text"]
    ran = run("+benchmark=demo", "benchmark.limit=2", "model=anthropic/claude-sonnet-4.5", *arms)
    assert (ran.arm("pdf")["reused"], ran.arm("text")["reused"]) == (2, 2)


@pytest.mark.parametrize("verb", ["report", "rescore", "resume"])
def test_the_sweep_opens_whole(cli, provider, verb):
    def values():
        (board,) = evalkit.load("sweep").report["leaderboards"]
        return {name: (row["value"], row["n"], row["factors"]) for name, row in board["rows"].items()}

    before = values()
    cli(verb, "sweep", status=0)
    assert (values(), provider.chats) == (before, [])
    assert len(before) == 2


@pytest.mark.parametrize(
    "command",
    [["+benchmark=shop", "hydra.run.dir=now"], ["run", "plugin", "hydra.run.dir=now"], ["rescore", "now"]],
    ids=["run", "replay", "rescore"],
)
def test_the_plugin_scores_as_it_did(cli, stored, command):
    if command[0] == "rescore":
        shutil.copytree("plugin", "now")
    cli(*command, status=0)
    columns = ["case", "status", "mentions", "cases_seen"]
    assert evalkit.load("now").scores[columns].equals(evalkit.load("plugin").scores[columns])


def test_stored_replies_keep_their_keys():
    model = OpenRouter(name="a/b", base_url="http://127.0.0.1:9")
    assert (
        reply_key(model.cache_with(max_tokens=4096), Prompt("Why?"), 0) == "b1cc2a8039faff4c073ea0728f860774"
    )


def test_a_later_format_is_refused_by_name(cli, stored):
    state = stored.directory / "state.json"
    state.write_text(json.dumps(json.loads(state.read_bytes()) | {"format": 2}), encoding="utf-8")
    assert "Upgrade evalkit" in cli("report", "run", status=2).err
