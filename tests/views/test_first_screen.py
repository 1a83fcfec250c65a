"""The page's opening: the answer, its certainty, the cost and the caveats, with no scrolling."""

import shutil
from pathlib import Path

from evalkit.records import Case, Gold, Question
from evalkit.scoring.mmlongbench import marks
from tests.support.page import expect_count, first_screen, ids, opened, pick, printed, rows
from tests.support.product import ROOT, questions, shared, write_lines
from tests.support.recordings import recording, single


def test_six_arms_have_a_ranking_prices_and_ties_and_print_whole(cli, browse):
    ran = cli("import", shared("recorded-run/raw.jsonl"), "six", folder="six", status=0)
    page = browse("six")
    screen = first_screen(page)
    assert page.inner_text("h1") == "No clear winner among the 6 arms."
    for name, arm in ran.report["arms"].items():
        assert name in screen and f"{arm['metrics']['accuracy']['value']:.1%}" in screen
    for text in ("tied with all 5", "$0.3031", "27 (48.0%)", "the sign flips in 3 pairs", "were cut off"):
        assert text in screen
    order = page.locator(".ranking tbody th a").all_inner_texts()
    assert order == sorted(order, key=lambda arm: -ran.arm(arm)["metrics"]["accuracy"]["failures_as_wrong"])
    assert rows(page).count() == 50
    paper = printed(page)
    assert all(case in paper.replace(" ", "") for case in ran.scores["case"].unique())
    assert all(text in paper for text in ("unparsed", "undecided, sign flips", "latency p50 / p95"))
    assert rows(page).count() == 50


def test_forty_arms(cli, browse):
    raw = (
        {
            "qid": f"q{q}",
            "arm": f"arm{n}",
            "raw_text": "x",
            "cost_micros": 1000 * (n + 1),
            "graded": {"correct": q < n},
        }
        for n in range(40)
        for q in range(50)
    )
    brief = cli("import", write_lines("raw.jsonl", raw), "forty", brief=True, status=0).out.splitlines()
    assert len(brief) <= 30 and max(map(len, brief)) <= 80 and "more rows" in "".join(brief)
    page = browse("forty")
    assert all(
        text in first_screen(page) for text in ("arm39 has the highest", "It is tied with arm38", "$0.0400")
    )
    page.click("text=Show all 40 rows")
    assert page.locator(".ranking tbody tr").count() == 40
    pick(page, show="better", arm="arm39", against="arm30")
    assert ids(page) == [""] * 9 and page.locator("#grid thead th").all_inner_texts() == [
        "case",
        "arm39",
        "arm30",
    ]
    page.set_viewport_size({"width": 400, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth === 400")


def test_a_mean_of_tasks_says_so_and_every_case_is_counted(mirage, browse):
    assert "fewer right answers than baseline: 5,511 against 5,597" in mirage.out
    assert not (mirage.folder / "report_cases").exists()
    page = browse(mirage.folder)
    assert "as a mean of 5 tasks" in page.inner_text("h1")
    assert "5,511 against 5,597" in first_screen(page)
    expect_count(page, 7663, 7663)
    pick(page, show="wrong", arm="rag")
    expect_count(page, 7663 - 5511, 7663)
    pick(page, arm="", slice="task: pubmedqa")
    wrong = mirage.scores.filter(task="pubmedqa", accuracy=0)["case"].unique(maintain_order=True).to_list()
    expect_count(page, len(wrong), 7663)
    page.click("text=Last")
    assert ids(page)[-1] == wrong[-1]


def test_missing_pdfs_stand_beside_the_answer_and_a_case_shows_its_page(run, browse):
    ran = run(
        "+benchmark=mmlongbench",
        f"benchmark.path={shared('mmlongbench')}",
        "benchmark.missing_documents=skip",
        "benchmark.max_documents=1",
        "model=extractive",
        "ingest=text",
        "scenario=single",
        "run.page_pictures=1",
    )
    assert len(list((ran.folder / "gold_pages").glob("*.jpeg"))) == 1
    page = browse(ran.folder, "#sort=id")
    assert "121 of 135 PDFs are missing" in page.inner_text(".caveats")
    page.click("text=Summary")
    assert "121 of 135 PDFs are missing" in first_screen(page)
    rows(page).first.click()
    assert opened(page).locator("img").count() == 1


def test_no_reason_names_a_rule_that_is_none(cli):
    assert marks(Case(Question("q", "Who?"), Gold(("Ada",))), "Ada").reason == "1.00 by the Str rule."
    raw = write_lines("raw.jsonl", [{"qid": "q", "arm": "a", "raw_text": "x", "graded": {"correct": True}}])
    assert (
        cli("import", raw, "run", folder="run").scores["reason:accuracy"][0] == "Graded by surfsense_evals."
    )


def test_a_caution_goes_once_it_no_longer_holds(run, cli):
    arguments = single(["A", "A"])
    table = [{"id": "q0", "question": "Question 0?", "answer": "A"}, {"id": "q1", "question": "Question 1?"}]
    write_lines("questions.jsonl", table)
    ran = run(*arguments)
    assert "1 of 2 rows have no answer" in ran.report["cautions"][0]
    questions(2)
    cli("rescore", ran.folder, status=0)
    assert not any("rows have no answer" in text for text in ran.report["warnings"])


def test_the_tea_shop_has_one_count_of_clusters(run):
    shutil.copytree(ROOT / "examples/tea-shop", Path(), dirs_exist_ok=True)
    recorded = write_lines("replies.jsonl", ({"id": f"{n:03}", "reply": "x"} for n in range(1, 13)))
    ran = run("+experiment=tea", "system=recorded", f"system.path={recorded}")
    assert "allowing for 10 clusters" in ran.out and "only 2 clusters" not in ran.out


def test_without_scripts_the_answer_still_shows(run, browse):
    ran = run(*single(["A", "B"]))
    page = browse(ran.folder).context.browser.new_page(java_script_enabled=False)
    page.goto((ran.folder / "report.html").resolve().as_uri())
    assert "rag: accuracy 50.0%" in page.inner_text("body")


def test_an_arm_that_only_fails_more_is_not_called_tied(run, browse):
    replies = ["A"] * 32 + ["B"] * 8
    arguments = single(replies, "whole", cost_usd=0.01)
    recording("twin", [*replies[:-1], "C"], cost_usd=0.0101)
    recording("broken", replies[:3], cost_usd=0.02)
    page = browse(run("-m", *arguments, "system.path=whole.jsonl,twin.jsonl,broken.jsonl").folder)
    screen = first_screen(page)
    assert (
        "It is tied with 1/rag:" in screen and "Against 2/rag, the verdict depends on whether fail" in screen
    )
    assert "mixed" in page.locator(".ranking tbody tr").last.inner_text()
    assert page.locator(".plot .hollow").count() == 1 and "Covered: 2 by 1." in page.inner_text(".legend")
