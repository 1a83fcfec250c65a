"""What format 1 stored must open in every later version. Never regenerate tests/fixtures/format-1."""

import json
import shutil

import pytest

import evalkit
from evalkit.models import OpenRouter, Prompt
from evalkit.models.cache_keys import reply_key
from tests.support.product import ROOT


@pytest.fixture
def stored(project):
    shutil.copytree(ROOT / "tests/fixtures/format-1", project, dirs_exist_ok=True)
    return evalkit.load("run")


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


def test_stored_replies_keep_their_keys():
    model = OpenRouter(name="a/b", base_url="http://127.0.0.1:9")
    assert (
        reply_key(model.cache_with(max_tokens=4096), Prompt("Why?"), 0) == "b1cc2a8039faff4c073ea0728f860774"
    )


def test_a_later_format_is_refused_by_name(cli, stored):
    state = stored.directory / "state.json"
    state.write_text(json.dumps(json.loads(state.read_bytes()) | {"format": 2}), encoding="utf-8")
    assert "Upgrade evalkit" in cli("report", "run", status=2).err
