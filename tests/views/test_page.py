from tests.support.product import write_lines
from tests.support.recordings import single, versus

HOSTILE = '</script><script>document.title="owned"</script> | <img src=x onerror=alert(1)> \x1b[31m [a](javascript:1)'


def rows(page):
    return page.locator("#grid tbody tr")


def test_filtering_and_opening_a_case(run, demo, browse):
    page = browse(run(*demo).folder)
    assert "rag beats native" in page.inner_text("h1")
    assert rows(page).count() == 32
    page.select_option("#show", "disagree")
    assert rows(page).count() == 12
    page.select_option("#show", "")
    page.select_option("#slice", "source: table")
    assert rows(page).count() == 4
    page.fill("#search", "GLAZE")
    rows(page).click()
    shown = page.inner_text("dialog")
    assert all(
        text in shown
        for text in ("Question: How many hours", "Answer: 8", "Int rule", "kiln-manual.pdf, page 2")
    )
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 400


def test_hostile_text_stays_text_in_every_format(run, cli, browse):
    arguments = versus(["A", None], [HOSTILE, "A"])
    write_lines("questions.jsonl", ({"id": f"q{n}", "question": HOSTILE, "answer": "A"} for n in range(2)))
    label = HOSTILE.replace("'", "")
    good, ran = run(*arguments, "system.path=baseline.jsonl"), run(*arguments, f"run.label='{label}'")
    gate = cli("compare", good.folder, ran.folder)
    for text in (ran.out, gate.out):
        assert "<script>" in text and "\x1b" not in text
    for name in ("report.md", "gate.md"):
        text = (ran.folder / name).read_text(encoding="utf-8")
        assert "&lt;script&gt;" in text and "\\|" in text
        assert not any(raw in text for raw in ("<script", "<img", "\x1b", "[a]("))
    page = browse(ran.folder)
    page.select_option("#show", "failed")
    assert rows(page).count() == 1
    page.select_option("#show", "wrong")
    rows(page).click()
    assert HOSTILE.replace("\x1b", "\\x1b") in page.inner_text("dialog")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_a_large_run_shows_a_subset_with_its_wrong_cases(run, browse):
    page = browse(run(*single(["A"] * 19_990 + ["B"] * 10)).folder)
    assert "subset of the run's 20,000 cases" in page.inner_text("#count")
    page.select_option("#show", "wrong")
    assert rows(page).count() == 10
