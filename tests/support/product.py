"""Running evalkit as its users do."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared" / "data"
DEMO = ROOT / "evalkit" / "benchmarks" / "demo_data"
COMMAND = [sys.executable, "-m", "evalkit"]

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def only_whole(*values):
    """Parameters of a slow test that are tried only under --whole."""
    return [pytest.param(value, marks=pytest.mark.only_whole) for value in values]


def needs(available, reason):
    """Skip for want of something, except in CI, where all of it must be there."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared(*parts):
    needs(SHARED.is_dir(), "../shared/data is absent")
    return SHARED.joinpath(*parts)


def read_lines(path):
    with Path(path).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def write_lines(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")
    return Path(path)


def questions(count):
    """Overrides for a closed-book run on `count` questions whose answer is A."""
    write_lines(
        "questions.jsonl",
        ({"id": f"q{n}", "question": f"Question {n}?", "answer": "A"} for n in range(count)),
    )
    return ["+benchmark=table", "benchmark.path=questions.jsonl", "scenario=closed-book"]


@dataclass
class Ran:
    status: int
    out: str
    err: str
    folder: Path | None = None

    def _json(self, name):
        return json.loads((self.folder / name).read_text(encoding="utf-8"))

    @property
    def report(self):
        return self._json("report.json")

    @property
    def state(self):
        return self._json("state.json")

    @property
    def scores(self):
        return pl.read_parquet(self.folder / "scores.parquet")

    @property
    def rows(self):
        return read_lines(self.folder / "replies.jsonl")

    def arm(self, name=None):
        arms = self.report["arms"]
        return arms[name or list(arms)[-1]]

    def value(self, metric="accuracy", arm=None):
        return self.arm(arm)["metrics"][metric]["value"]


def start(*arguments, **options):
    """Run evalkit in a process of its own."""
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def all_output(*runs):
    """Every file under outputs/, and all that the runs printed."""
    files = [path.read_bytes() for path in Path("outputs").rglob("*") if path.is_file()]
    tables = [pl.read_parquet(path).write_json().encode() for path in Path("outputs").rglob("*.parquet")]
    return b"\n".join([*files, *tables, *((ran.out + ran.err).encode() for ran in runs)])


def asking(count=1):
    """Overrides that put `count` questions to the service that the `bot` fixture describes."""
    return [*questions(count), "scenario=single", "system=bot"]
