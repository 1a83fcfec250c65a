"""What the page shows of one case."""

import json
import shutil

from hypothesis import given
from hypothesis import strategies as st

from evalkit.text.quotes import letters, spans_in
from tests.support.page import expect_count, ids, opened, pick
from tests.support.product import DEMO, write, write_lines

RECORDED = [
    "+benchmark=table",
    "benchmark.path=cases.jsonl",
    "scenario=single",
    "system=recorded",
    "system.path=replies.jsonl",
]


def test_whole_passages_marked_evidence_and_what_was_missed(run, browse):
    long = (
        "😀 "
        + "Filler words go on. " * 200
        + "The  **notice** period is 90 days. "
        + "More filler. " * 200
        + "The end."
    )
    quotes = ["the notice period is 90 days", "Either party may terminate in writing."]
    case = {
        "id": "q",
        "question": "How long?",
        "answer": "90 days",
        "evidence": quotes,
        "documents": ["lease", "law"],
    }
    write_lines("cases.jsonl", [case])
    passages = [{"document": f"other{n}", "text": "Nothing."} for n in range(30)] + [
        {"document": "lease", "text": long}
    ]
    write_lines("replies.jsonl", [{"id": "q", "reply": "So. " * 3000 + "90 days", "passages": passages}])
    ran = run(*RECORDED, "benchmark.columns.evidence=evidence", "benchmark.columns.documents=documents")
    dialog = opened(browse(ran.folder, "#case=q"))
    assert dialog.locator(".passages li").count() == 31
    assert dialog.locator(".passages .gold .text").inner_text() == long
    assert dialog.locator("mark").all_inner_texts() == ["The  **notice** period is 90 days"]
    assert dialog.locator(".missed li").all_inner_texts() == [
        "The relevant document law",
        f"“{quotes[1]}” (0% of it was retrieved)",
    ]
    assert "So. " * 3000 in dialog.inner_text()


def test_a_services_own_names_and_pages_are_held_against_the_gold_with_its_picture(run, cli, browse):
    shutil.copytree(DEMO, "documents", ignore=shutil.ignore_patterns("*.jsonl"))
    case = {
        "id": "q",
        "question": "Passengers?",
        "answer": "612400",
        "documents": ["ferry-report.pdf"],
        "pages": [2, 3],
    }
    write_lines("cases.jsonl", [case])
    passages = [
        {"document": "s3://x/Ferry-Report.PDF", "page": page, "text": "It was 612400."} for page in (0, 2)
    ]
    write_lines("replies.jsonl", [{"id": "q", "reply": "612400", "passages": passages}])
    columns = ["benchmark.columns.documents=documents", "benchmark.columns.pages=pages"]
    ran = run(*RECORDED, *columns, "benchmark.documents=documents", "system.page_offset=1")
    one_picture = run(*RECORDED, *columns, "benchmark.documents=documents", "run.page_pictures=1")
    shutil.rmtree("documents")
    shutil.rmtree("outputs/store")
    cli("report", ran.folder, status=0)
    shutil.copy(ran.folder / "report.html", "mailed.html")
    dialog = opened(browse("mailed.html", "#case=q"))
    assert dialog.locator(".passages .tag").all_inner_texts() == ["relevant document", "★ gold page"]
    assert dialog.locator(".missed li").all_inner_texts() == ["The gold page 2"]
    assert dialog.locator("figcaption").all_inner_texts() == [f"ferry-report.pdf, page {n}" for n in (2, 3)]
    assert (
        dialog.locator("img").last.evaluate("image => image.decode().then(() => image.naturalHeight)") == 1000
    )
    dialog = opened(browse(one_picture.folder, "#case=q"))
    assert "There is no picture of ferry-report.pdf, page 3" in dialog.inner_text()


def test_ids_that_cannot_match_are_not_called_missed(run, browse):
    write_lines(
        "cases.jsonl",
        ({"id": n, "question": f"{n}?", "answer": "A", "documents": [f"doc{n}"]} for n in range(20)),
    )
    write_lines(
        "replies.jsonl",
        ({"id": n, "reply": "A", "passages": [{"document": f"{n:08x}-uuid"}]} for n in range(20)),
    )
    ran = run(*RECORDED, "benchmark.columns.documents=documents")
    dialog = opened(browse(ran.folder, "#case=3"))
    assert "00000003-uuid" in dialog.inner_text() and dialog.locator(".missed").count() == 0


def test_checks_turns_and_the_judges_reasons(run, router, browse):
    turns = [("Which teas?", "Green, at 12 euros."), ("And shipping?", "It is 5 euros, sorry.")]
    table = (
        {"id": f"t{n}", "question": q, "answer": "x", "chat": "c", "figure": "12"}
        for n, (q, _) in enumerate(turns)
    )
    write_lines("cases.jsonl", table)
    write_lines("replies.jsonl", ({"id": f"t{n}", "reply": reply} for n, (_, reply) in enumerate(turns)))
    checks = {
        "figures": {"check": "numbers", "expected": "figure"},
        "polite": {"check": "excludes", "value": "idiot"},
        "most": {"check": "includes", "value": "euros|sorry|please", "at_least": 0.5},
    }
    write("conf/experiment/own.yaml", f"# @package _global_\nbenchmark: {json.dumps({'checks': checks})}")
    router.reply = lambda body: "The price is not the gold's.\nVERDICT: INCORRECT"
    page = browse(
        run("+experiment=own", *RECORDED, "benchmark.columns.conversation=chat", "judge=correctness").folder
    )
    for check, expected in {"fails most": ["t0"], "passes most": ["t1"], "fails figures": ["t1"]}.items():
        pick(page, check=check)
        expect_count(page, 1, 2)
        assert ids(page) == expected
    page.click("#grid tbody a")
    dialog = opened(page)
    assert all(text in dialog.locator(".turns").inner_text() for text in turns[0])
    scores = {
        text.split()[0]: " ".join(text.split()[1:]) for text in dialog.locator(".scores li").all_inner_texts()
    }
    assert (
        scores["figures"]
        == "✗ failed Not copied exactly: ['12']. Expected the numbers: 12 Actual It is 5 euros, sorry."
    )
    assert scores["polite"].startswith("✓ passed It keeps clear of every item. Expected none of: idiot")
    assert scores["most"].startswith("✓ passed, 0.667")
    assert "The price is not the gold's." in scores["judge_accuracy"]


WORDS = st.lists(
    st.sampled_from(["Straße", "cafe\u0301", "ﬁne", "**bold**", "a&amp;b", "12,5", "😀", "黑豹", "—"]),
    max_size=6,
)


@given(WORDS, WORDS, WORDS)
def test_a_marked_span_has_exactly_the_quotes_letters(before, inside, after):
    quote = " ".join(["Opening words", *inside, "and the close"])
    text = " ".join([*before, quote.replace(" ", "  ").upper().replace("&AMP;", "&amp;"), *after])
    ((start, end),) = spans_in(text, [letters(quote)])
    assert (letters(text[start:end]), text[start], text[end - 1]) == (letters(quote), "O", "E")


def test_a_short_answer_is_marked_only_as_a_word():
    assert spans_in("A comparison of Paris", ["paris"]) == [(16, 21)]
