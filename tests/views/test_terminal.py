"""What a command prints by default."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.errors import INCOMPLETE
from evalkit.views.blocks import Table
from evalkit.views.brief import Brief, brief_text
from evalkit.views.terminal import width_of, wrapped
from tests.support.product import questions, shared, write_lines
from tests.support.recordings import single

TEXT = st.text(st.sampled_from("abc 黑豹é\n"), max_size=400)


@pytest.mark.parametrize("width", [50, 80, 140])
def test_a_report_fits_and_ends_with_the_verdict_the_caveats_and_the_page(cli, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    out = cli("import", shared("recorded-run/raw.jsonl"), "six", brief=True, status=0).out
    lines = out.splitlines()
    assert len(lines) <= 30 and max(map(width_of, lines)) <= width
    assert "59.9% [51.9%, 67.3%]" in out and ("$0.1237" in lines[2]) == (width > 50)
    assert out.index("59.9% [") < out.index("No clear winner") < out.index("! In 5 arms")
    assert ("No room for" in out) == (width < 140)
    assert lines[-1] == "Report: six/report.html"


def test_the_flag_gives_everything(run, demo):
    brief, full = run(*demo, brief=True), run(*demo)
    assert len((brief.err + brief.out).splitlines()) <= 30
    assert "rag beats native" in brief.out and "page_hit@1" not in brief.out and "page_hit@1" in full.out


def test_an_arm_that_answered_nothing_is_named_as_the_cause(run):
    setup = single(["A"])
    write_lines("replies.jsonl", [{"id": "q0", "reply": None}])
    out = run(*setup, brief=True, status=INCOMPLETE).out
    assert "INCOMPLETE. Every case failed in rag." in out


def test_progress_has_the_failures_and_the_spending_first(run, router):
    (line, *_) = re.findall(r"ask: 3/3.*", run(*single(["A", None, "B"])).err)
    assert "failed 1, $0.00" in line[:40]
    assert re.search(r"failed 0, \$0\.\d*[1-9]", run(*questions(3)).err)


@given(st.lists(TEXT, min_size=1, max_size=30), st.lists(TEXT, max_size=30), st.lists(TEXT, max_size=60))
def test_any_brief_fits(verdict, caveats, names):
    table = Table(
        ["arm", "score", "cost"], [[name, "59.9% [51.9%, 67.3%]", name] for name in names], "A note. " * 20
    )
    lines = brief_text(Brief("Title", table, verdict, caveats, ["Run folder: x", "Report: x"])).splitlines()
    assert len(lines) <= 27 and max(map(width_of, lines)) <= 80


@given(TEXT, st.integers(10, 90))
def test_wrapping_loses_nothing(text, width):
    lines = wrapped(text, width, "  ")
    assert "".join("".join(lines).split()) == "".join(text.split()) and all(
        width_of(x) <= width for x in lines
    )
