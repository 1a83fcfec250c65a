"""Comparing cases across runs: the jobs of a sweep, and a run with its baseline."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

from tests.support.page import expect_count, first_screen, ids, opened, pick, rows
from tests.support.product import questions, write_lines
from tests.support.recordings import single
from tests.support.router import text_of


def test_a_sweep_shows_its_prompts_second_metric_slices_and_cases(run, router, browse):
    arguments = questions(6)
    table = (
        {"id": f"q{n}", "question": f"Question {n}?", "answer": "A", "topic": f"t{n % 2}"} for n in range(6)
    )
    write_lines("questions.jsonl", table)
    router.reply = lambda body: "B" if "tersely" in text_of(body) and "Question 1" in text_of(body) else "A"
    opening = "You are a careful assistant who knows a great deal about many things. Answer"
    prompts = ",".join(f"'{opening} {how}: {{{{ question }}}}'" for how in ("kindly", "tersely", "slowly"))
    checks = "benchmark.checks={not_b:{check:excludes,value:B}}"
    ran = run(
        "-m",
        *arguments,
        "benchmark.columns.slices=[topic]",
        f"benchmark.prompt={prompts}",
        checks,
        "benchmark.metric=accuracy",
    )
    (board,) = ran.report["leaderboards"]
    assert len(board["rows"]) == 3  # two prompts that score alike are still two rows
    assert board["slices"]["topic"]["t1"]["1/closed_book"]["value"] == 2 / 3
    page = browse(ran.folder)
    last = page.locator(".ranking tbody tr").last.inner_text()
    assert "prompt=…tersely: {{ question }}" in last and last.count("83.3%") == 3
    assert "not_b" in page.inner_text(".ranking thead")
    page.click("th >> text=t1")
    expect_count(page, 3, 6)
    pick(page, show="better", arm="0/closed_book", against="1/closed_book")
    assert ids(page) == ["q1"]
    rows(page).click()
    assert [text.split()[-1] for text in opened(page).locator(".reply h3").all_inner_texts()] == [
        "right",
        "wrong",
        "right",
    ]
    page.keyboard.press("Escape")
    page.click("a:has-text('Job 1: benchmark.prompt')")
    assert "83.3%" in page.inner_text("h1")


def test_a_run_beside_its_baseline(run, cli, browse):
    before = run(*single(["A", "A", "B", "**A**"], "before"))
    cli("baseline", before.folder, "baseline.json", status=0)
    now = run(*single(["A", None, "A", "B"], "now"))
    cli("compare", "baseline.json", now.folder, status=1)
    shutil.copy(now.folder / "report.html", "against-a-file.html")
    failure = ElementTree.parse(now.folder / "gate.xml").find(".//failure")
    assert failure.text == failure.get("message") == "25.0% of replies failed, against 0.0% in the baseline."
    cli("compare", before.folder, now.folder, "gate.failure_tolerance=1", status=0)
    cli("report", now.folder, status=0)
    shutil.copy(now.folder / "report.html", "against-a-folder.html")
    cli("rescore", now.folder, "benchmark.metric=contains_answer", status=0)

    page = browse("against-a-file.html")
    assert all(text in first_screen(page) for text in ("Gate FAILED against baseline.json", failure.text))
    page.click("text=2 cases where rag got worse")
    assert ids(page) == ["q1", "q3"]
    page = browse("against-a-folder.html", "#case=q3")
    assert "Gate passed against run0" in page.inner_text(".banner")
    assert "**A**" in opened(page).locator(".reply").last.inner_text()
    page = browse(now.folder)
    assert page.locator(".banner").count() == 0 and "last gate no longer applies" in page.inner_text(
        ".caveats"
    )


def test_a_runs_own_limits_and_an_audit(run, browse):
    ran = run(*single(["A", "B"]), "gate.floors.accuracy=0.9", status=1)
    logs = [
        {
            "question": f"Why tea {n}?",
            "answer": "Tea.",
            "contexts": ["Tea is what we sell, and it is good."] if n else [],
        }
        for n in range(4)
    ]
    audit = run("audit", write_lines(Path("logs.jsonl"), logs))
    assert all(text in first_screen(browse(ran.folder)) for text in ("Gate FAILED", "the floor is 0.9"))
    page = browse(audit.folder)
    assert page.inner_text("h1") == "Rules alone found a fault in 1 of 4 logged answers (25.0%)."
    page.click(".ranking >> text=no context")
    expect_count(page, 1, 4)


def test_a_page_says_when_its_gate_is_newer_than_the_gates_files(run, cli, browse):
    before, now = run(*single(["A"] * 20, "before")), run(*single(["B"] * 20, "now"))
    cli("compare", before.folder, now.folder, status=1)
    cli("report", now.folder, status=0)
    shutil.copy(now.folder / "report.html", "unchanged.html")
    write_lines(
        now.folder / "replies.jsonl",
        (row | {"reply": row["reply"] | {"text": "A"}} for row in now.rows),
    )
    cli("rescore", now.folder, status=0)
    assert "has changed" not in browse("unchanged.html").inner_text(".banner")
    banner = browse(now.folder).inner_text(".banner")
    assert "Gate passed" in banner and "The run has changed since `evalkit compare`" in banner
