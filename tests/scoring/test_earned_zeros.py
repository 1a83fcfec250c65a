"""Document ids and pages that cannot match the gold's give null, with the key that mends them."""

import pytest

from tests.support.product import DEMO, read_lines, write, write_lines


def ranking(gold, found, *more):
    """`gold` has a document and a page for each case, and `found` its passages."""
    write_lines(
        "gold.jsonl", ({"question": f"Q{n}?", "documents": d, "pages": p} for n, (d, p) in enumerate(gold))
    )
    write_lines("found.jsonl", ({"id": n, "passages": passages} for n, passages in enumerate(found, 1)))
    table = ["+benchmark=table", "benchmark.path=gold.jsonl", "scenario=retrieval"]
    columns = ["benchmark.columns.documents=documents", "benchmark.columns.pages=pages"]
    return [*table, *columns, "system=recorded", "system.path=found.jsonl", *more]


def on_pages(*pages):
    return [{"document": "a.pdf", "page": page} for page in pages]


@pytest.mark.parametrize(
    ("gold", "found"),
    [
        ("handbook.pdf", "/srv/docs/handbook.pdf"),
        ("/srv/docs/handbook.pdf", "handbook.pdf"),
        ("handbook.pdf", "C:\\Docs\\Handbook.PDF"),
        ("staff handbook.pdf", "https://example.org/staff%20handbook.pdf?v=2#page=3"),
        ("handbook.pdf", "handbook"),
        ("007", "7"),
    ],
)
def test_a_name_spelled_another_way(run, cli, gold, found):
    ran = run(*ranking([(gold, 2)], [[{"document": found, "page": 2}]]))
    assert [ran.value(name) for name in ("hit@3", "mrr@10", "page_hit@1")] == [None] * 3
    verdict = ran.out.partition("Scores\n")[0]
    assert (
        f"it has '{found}', and the gold '{gold}'" in verdict and "benchmark.match_documents=name" in verdict
    )
    cli("rescore", ran.folder, "benchmark.match_documents=name", status=0)
    assert (ran.value("mrr@10"), ran.value("page_hit@1"), ran.report["cautions"]) == (1, 1, [])


def test_a_file_of_the_same_name_in_another_folder_is_another_file(run):
    arguments = ranking([("2024/report.pdf", None)], [["/srv/2023/report.pdf", "/srv/2024/report.pdf"]])
    assert run(*arguments, "benchmark.match_documents=name").value("mrr@10") == 0.5


def test_with_the_folder_given_names_are_matched_and_checks_see_them_unchanged(run):
    write("docs/hr/leave.md", "x")
    check = ["check=includes", "actual=passages[].document", "value=/srv/hr/leave.md"]
    arguments = ranking(
        [("leave", None)], [["/srv/hr/leave.md"]], "benchmark.documents=docs", "scenario=single"
    )
    write_lines("found.jsonl", [{"id": 1, "reply": "x", "passages": ["/srv/hr/leave.md"]}])
    ran = run(*arguments, *(f"benchmark.checks.own.{key}" for key in check))
    assert (ran.value("mrr@10"), ran.value("own")) == (
        1,
        1,
    ) and "'/srv/hr/leave.md' to 'hr/leave.md'" in ran.out


def test_ids_of_another_kind_give_null_and_fail_a_gate(run):
    arguments = ranking([("a.pdf", None)], [["chunk-17"]])
    ran = run(*arguments, "gate.floors.hit@3=0", status=1)
    assert ran.value("hit@3") is None and "it has 'chunk-17', and the gold 'a.pdf'" in ran.out
    assert run(*arguments, "benchmark.match_documents=exact").value("hit@3") == 0
    assert "no document ids" in run(*ranking([("a.pdf", None)], [["It is only a text."]])).out
    assert run(*ranking([(f"c{n}", None) for n in range(10)], [["c99"]] * 10)).value("hit@3") is None


def test_a_zero_that_was_earned_stands(run):
    ran = run(*ranking([("a.pdf", 1), ("b.pdf", 1)], [[{"document": "b.pdf", "page": 1}], on_pages(1)]))
    assert (ran.value("hit@3"), ran.value("page_hit@5"), ran.report["cautions"]) == (0, 0, [])
    assert run(*ranking([("a.pdf", None)], [[]])).value("hit@3") == 0
    assert run(*ranking([("a.pdf", None)], [["b.pdf"]])).value("hit@3") == 0


def test_one_stray_name_leaves_the_figure_with_a_caution(run):
    ran = run(*ranking([("a.pdf", None)] * 20, [["a.pdf"]] * 19 + [["A.pdf"]]))
    assert ran.value("hit@3") == 0.95 and "may be scored too low" in ran.out


def test_a_name_split_at_its_comma(run):
    assert (
        "splits that name at its comma"
        in run(*ranking([("Orchard, winter.md", None)], [[["Orchard, winter.md"]]])).out
    )


@pytest.mark.parametrize(("shift", "mend"), [(-1, "system.page_offset=1"), (1, "benchmark.page_offset=1")])
def test_pages_all_off_by_one(run, cli, shift, mend):
    pages = [1, 4, 9]
    ran = run(*ranking([("a.pdf", page) for page in pages], [on_pages(page + shift, page) for page in pages]))
    assert (ran.value("page_hit@1"), ran.value("hit@3")) == (None, 1)
    assert f"it has page {1 + shift}, and the gold page 1" in ran.out and mend in ran.out
    cli("rescore", ran.folder, "system.page_offset=0", status=0)
    assert ran.value("page_hit@1") == 0
    cli("rescore", ran.folder, mend, status=0)
    assert ran.value("page_hit@1") == 1


def test_ordinary_near_misses_are_no_shift(run):
    ran = run(*ranking([("a.pdf", 5)] * 6, [on_pages(page) for page in (5, 4, 4, 6, 9, 5)]))
    assert (ran.value("page_hit@1"), ran.report["cautions"]) == (pytest.approx(1 / 3), [])


def test_passages_without_pages_have_no_page_metrics(run):
    ran = run(*ranking([("a.pdf", 5)], [["a.pdf"]]))
    assert (ran.value("page_hit@1"), ran.value("hit@3")) == (None, 1) and "no page numbers" in ran.out


def test_nor_do_they_count_as_misses_beside_passages_with_pages(run):
    ran = run(*ranking([("a.pdf", 5)] * 4, [on_pages(5), [], ["a.pdf"], ["a.pdf"]]))
    assert (ran.value("page_hit@1"), ran.value("hit@3")) == (0.5, 0.75)
    assert "on 2 replies, whose passages have no page numbers" in ran.report["cautions"][0]


def test_a_sheet_that_counts_pages_from_0(run, cli):
    rows = [row for row in read_lines(DEMO / "questions.jsonl") if row["source"] not in ("pixels", "none")]
    write_lines("gold.jsonl", (row | {"pages": [page - 1 for page in row["pages"]]} for row in rows))
    arguments = [
        "+benchmark=table",
        "benchmark.path=gold.jsonl",
        f"benchmark.documents={DEMO}",
        "scenario=retrieval",
    ]
    arguments += ["benchmark.columns.documents=document", "benchmark.columns.pages=pages"]
    ran = run(*arguments)
    assert ran.value("page_hit@1") is None and "benchmark.page_offset=1" in ran.out
    mended = cli("rescore", ran.folder, "benchmark.page_offset=1", status=0)
    assert ran.value("page_hit@1") > 0.9 and "page_offset" not in mended.out


def test_an_unmeasured_arm_loses_no_comparison(run):
    arguments = ranking([(f"d{n}.pdf", None) for n in range(40)], [[]] * 40, "scenario=versus")
    for name, folder in (("found", "/srv/"), ("other", "")):
        write_lines(
            f"{name}.jsonl",
            ({"id": n + 1, "reply": "x", "passages": [f"{folder}d{n}.pdf"]} for n in range(40)),
        )
    arguments += ["baseline_system=recorded", "baseline_system.path=other.jsonl", "benchmark.metric=hit@3"]
    for more in ([], ["run.stop_early=true"]):
        ran = run(*arguments, *more)
        assert (ran.report["comparisons"][0]["verdict"], ran.arm("rag")["metrics"]["hit@3"]["high"]) == (
            "undecided",
            None,
        )
    assert "match_documents=name" in run("-m", *arguments, "system.top_k=1,2").out.partition("Notes\n")[0]
