"""Files that were cut off, and places that cannot be written."""

import errno
import os
from pathlib import Path

import pytest

import evalkit
from evalkit.store.files import write_file
from tests.engine.test_stale import dense  # noqa: F401 - a fixture
from tests.support.product import only_whole, questions


def cut(path, keep):
    content = path.read_bytes()
    path.write_bytes(content[: content.index(b"\n") + 1 if keep == "a line" else int(keep * len(content))])


@pytest.mark.parametrize(
    ("name", "keep"),
    [
        ("scores.parquet", 0.5),
        ("scores.parquet", 0),
        ("cases.jsonl", 0.55),
        ("cases.jsonl", "a line"),
        ("cases.jsonl", 0),
    ],
)
def test_scores_and_cases_are_made_again_for_nothing(run, cli, router, name, keep):
    ran = run(*questions(6))
    whole, folder = (ran.folder / name).read_bytes(), ran.folder
    for command in (
        ["report", folder],
        ["baseline", folder, "b.json"],
        ["compare", "b.json", folder],
        ["resume", folder],
    ):
        cut(folder / name, keep)
        cli(*command, status=0)
        assert (folder / name).read_bytes() == whole
    assert (ran.value(), len(router.chats)) == (1, 6)


def test_a_judged_run_is_not_rescored_unasked(run, cli, router):
    router.reply = lambda body: "VERDICT: CORRECT"
    ran = run(*questions(2), "judge=correctness")
    cut(ran.folder / "scores.parquet", 0.5)
    assert f"evalkit rescore {ran.folder}" in cli("report", ran.folder, status=2).err
    with pytest.raises(evalkit.ConfigError, match="cut off or damaged"):
        evalkit.load(ran.folder)
    cli("rescore", ran.folder, status=0)


@pytest.mark.parametrize("keep", [0, 0.6])
def test_each_file_of_the_store_can_be_cut(run, dense, keep):  # noqa: F811
    arguments = [*dense[1]("alpha", "beta"), "system.retriever=hybrid"]
    expected = run(*arguments).scores
    store = Path("outputs/store")
    files = [path for path in store.rglob("*") if path.is_file() and path.suffix != ".lock"]
    assert len(files) > 10
    for path in files:
        cut(path, keep)
        assert run(*arguments).scores.equals(expected), path


def test_extracted_pages_that_were_cut_are_extracted_again(run, demo):
    arguments = [*demo, "ingest=text", "scenario=single"]
    expected = run(*arguments).scores
    for path in Path("outputs/store/extracted").iterdir():
        cut(path, 0.5)
    assert run(*arguments).scores.equals(expected)


@pytest.mark.parametrize(
    "name", ["ledger.json", "0/attempts.jsonl", *only_whole("report.json", "0/report.json")]
)
def test_a_sweep_resumes_past_a_cut_file_and_keeps_its_cap(run, cli, router, name):
    ran = run(
        "-m", *questions(40), "model.temperature=0,1", "model.max_tokens=60", "run.budget_usd=0.03", status=3
    )
    cut(ran.folder / name, 0.97 if "attempts" in name else 0.5)
    cli("resume", ran.folder, "run.budget_usd=0.05", status=3)
    assert 40 < len(router.chats) <= 50


def test_a_file_reaches_the_disk_before_it_takes_its_name(project, monkeypatch):
    seen = []
    monkeypatch.setattr(
        os, "fsync", lambda fd: seen.append((os.fstat(fd).st_size, (project / "file").exists()))
    )
    write_file(project / "file", "whole")
    assert seen == [(5, False)]


@pytest.mark.parametrize("code", [errno.EROFS, errno.EACCES])
def test_a_store_that_cannot_be_written_is_named_before_any_spending(run, router, monkeypatch, code):
    make = os.mkdir

    def mkdir(path, *arguments, **options):  # root, as in CI, may write anywhere whatever the permissions
        if "store" in Path(path).parts:
            raise OSError(code, os.strerror(code), str(path))
        make(path, *arguments, **options)

    monkeypatch.setattr(os, "mkdir", mkdir)
    errors = run(*questions(3), status=3).err
    assert "read-only" in errors and "EVAL_DATA_DIR" in errors and "free some space" not in errors
    assert router.chats == []
