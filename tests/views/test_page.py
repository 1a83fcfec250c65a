"""Finding cases in the page, and moving about in it."""

import shutil

import pytest
from playwright.sync_api import expect

from evalkit.views.viewer import packing
from tests.support.page import expect_count, ids, opened, pick, printed, rows, serious_violations
from tests.support.product import write_lines
from tests.support.recordings import single, versus

HOSTILE = '</script><script>document.title="owned"</script> | <img src=x onerror=alert(1)> \x1b[31m [a](javascript:1)'


def test_filters_and_orders(run, browse):
    arguments = versus(["A", "B", "A", "B", None, "A"], ["A", "A", "B", "B", "A", "B"])
    page = browse(run(*arguments).folder)
    for choices, expected in [
        ({"show": "wrong"}, "1235"),
        ({"arm": "rag"}, "235"),
        ({"arm": "baseline"}, "13"),
        ({"show": "failed"}, "4"),
        ({"show": "disagree"}, "125"),
        ({"show": "better"}, "25"),
        ({"arm": "rag"}, "1"),
        ({"show": "strictly-better"}, "14"),
        ({"show": "", "sort": "lowest"}, "235014"),
        ({"arm": "baseline", "sort": "highest"}, "025134"),
        ({"arm": "", "sort": "gap"}, "125034"),
    ]:
        pick(page, **choices)
        expect_count(page, len(expected), 6)
        assert ids(page) == [f"q{n}" for n in expected], choices
    page.click("#grid thead >> text=rag")
    expect(page.locator("#sort")).to_have_value("lowest")
    assert ids(page)[:3] == ["q2", "q3", "q5"]
    # Each outcome is a sign and a word, whatever its colour.
    assert set(page.locator("#grid .tag").all_inner_texts()) == {"✓ right", "✗ wrong", "⚠ failed"}


def test_search(run, browse):
    arguments = single(["A", "B, since the kiln is hot", "A"])
    table = [
        {
            "question": "Phí giao hàng đến Đà Nẵng?",
            "options": {"A": "Straße", "B": "x"},
            "documents": ["MED-77"],
        },
        {"question": "Which café opens first?", "options": {"A": "Zebra", "B": "y"}, "documents": ["MED-10"]},
        {"question": "Which first aid?", "options": {"A": "u", "B": "v"}, "documents": ["MED-3"]},
    ]
    write_lines("questions.jsonl", (row | {"id": f"q{n}", "answer": "A"} for n, row in enumerate(table)))
    page = browse(
        run(*arguments, "benchmark.columns.options=options", "benchmark.columns.documents=documents").folder
    )
    for query, expected in {
        "first which": "12",
        '"which first"': "2",
        "cafe ": "1",
        "CAFE\u0301": "1",
        "da nang phi": "0",
        "strasse": "0",
        "zebra kiln": "1",
        "med-77": "0",
        "q2": "2",
        "(.*": "",
    }.items():
        page.fill("#search", query)
        expect_count(page, len(expected), 3)
        assert ids(page) == [f"q{n}" for n in expected], query


def test_the_address_back_and_the_keyboard(run, browse):
    ran = run(*single(["A", "B\n" * 300, "B\n" * 300, "A"]))
    page = browse(ran.folder)
    pick(page, show="wrong")
    page.locator("#search").press_sequentially("question 2 q2")
    expect_count(page, 1, 4)
    page.go_back()
    expect(page.locator("#search")).to_have_value("")
    expect_count(page, 2, 4)

    rows(page).first.locator("a").press("Enter")
    opened(page).evaluate("dialog => dialog.scrollTo(0, 900)")
    assert opened(page).evaluate("dialog => dialog.scrollTop") == 900
    sent = browse(ran.folder, page.url[page.url.index("#") :])
    assert (opened(sent).locator("h2").inner_text(), sent.input_value("#show")) == ("q1", "wrong")
    page.keyboard.press("ArrowRight")
    expect(page.locator("dialog .question")).to_have_text("Question 2?")
    assert opened(page).evaluate("dialog => dialog.scrollTop") == 0
    opened(page).evaluate("dialog => dialog.scrollTo(0, 900)")
    page.get_by_role("button", name="Close").press("Enter")
    page.wait_for_timeout(100)
    assert page.locator("dialog").count() == 0 and "case=" not in page.url
    expect(rows(page).first.locator("a")).to_be_focused()
    page.keyboard.press("Enter")
    assert opened(page).evaluate("dialog => dialog.scrollTop") == 0
    assert "Question 1?" in printed(page) and "Provenance" not in printed(page)
    page.go_back()
    expect(page.locator("dialog")).to_have_count(0)

    page.evaluate("location.hash = '#arm=gone&case=nowhere'")
    assert "no such case" in opened(page).inner_text() and page.input_value("#arm") == "gone"


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_every_kind_of_page_is_accessible(run, cli, demo, browse, theme):
    ran = run(*demo, "benchmark.limit=8", folder="runs/now")
    shutil.copytree(ran.folder, "runs/before")
    cli("compare", "runs/before", ran.folder, "gate.floors.accuracy=1.1", status=1)
    cli("history", "runs", status=0)
    raw = (
        {
            "qid": f"q{q}",
            "arm": arm,
            "raw_text": "x" * q,
            "cost_micros": cost,
            "graded": {"correct": q < cost},
        }
        for arm, cost in (("a", 2), ("b", 3), ("c", 40))
        for q in range(5)
    )
    cli("import", write_lines("raw.jsonl", raw), "imported", status=0)
    cli("report", "imported", "runs/now", "--out", "both", status=0)
    audit = run("audit", write_lines("logs.jsonl", [{"question": "Why?", "answer": "So.", "contexts": []}]))
    case = ran.scores.filter(ran.scores["page_hit@1"] == 1)["case"][0]
    for place, address in [
        (ran.folder, ""),
        (ran.folder, f"#case={case}"),
        ("runs/history.html", ""),
        ("both", ""),
        (audit.folder, ""),
    ]:
        page = browse(
            place, address, color_scheme=theme, viewport={"width": 400 if address else 1400, "height": 900}
        )
        assert not address or opened(page).locator("mark").count()
        assert serious_violations(page) == [], place
        page.set_viewport_size({"width": 400, "height": 800})
        page.wait_for_function("() => document.documentElement.scrollWidth === 400")
    backgrounds = {"light": "rgb(255, 255, 255)", "dark": "rgb(20, 24, 30)"}
    expect(page.locator("body")).to_have_css("background-color", backgrounds.pop(theme))
    page.click("text=theme")
    expect(page.locator("body")).to_have_css("background-color", *backgrounds.values())


def test_hostile_text_stays_text_in_every_format(run, cli, browse):
    arguments = versus(["A", None], [HOSTILE, "A"])
    table = (
        {"id": f"q{n}", "question": HOSTILE, "answer": "A", "kind": ["__proto__", HOSTILE][n]}
        for n in range(2)
    )
    write_lines("questions.jsonl", table)
    arguments.append("benchmark.columns.slices=[kind]")
    label = HOSTILE.replace("'", "")
    good, ran = run(*arguments, "system.path=baseline.jsonl"), run(*arguments, f"run.label='{label}'")
    gate = cli("compare", good.folder, ran.folder)
    for text in (ran.out, gate.out, cli("report", ran.folder, brief=True).out):
        assert "<script>" in text and "\x1b" not in text
    for name in ("report.md", "gate.md"):
        text = (ran.folder / name).read_text(encoding="utf-8")
        assert "&lt;script&gt;" in text and "\\|" in text
        assert not any(raw in text for raw in ("<script", "<img", "\x1b", "[a]("))
    page = browse(ran.folder)
    pick(page, slice="kind: __proto__")
    expect_count(page, 1, 2)
    rows(page).click()
    assert opened(page).inner_text().count(HOSTILE.replace("\x1b", "\\x1b")) >= 2
    assert page.locator("img, #app script").count() == 0 and page.title() != "owned"


def test_a_run_too_large_to_mail_keeps_its_cases_beside_the_page(run, cli, browse, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(packing, "MOST_BYTES_INSIDE", 10_000)
        patch.setenv("EVAL_REPORTS_DIR", "copies")
        ran = run(*single(["A"] * 2_490 + ["B, the last"] * 10))
    shutil.copy(ran.folder / "report.html", "mailed.html")
    cli("report", ran.folder, status=0)
    assert not (ran.folder / "report_cases").exists()
    page = browse("copies/run0", "#q=last&case=q2499")
    assert "B, the last" in opened(page).inner_text()
    expect_count(page, 10, 2500)
    alone = browse("mailed.html")
    assert "99.6%" in alone.inner_text("h1") and "folder report_cases" in alone.inner_text("#cases")
    assert browse.errors.pop() == "Failed to load resource: net::ERR_FILE_NOT_FOUND"
