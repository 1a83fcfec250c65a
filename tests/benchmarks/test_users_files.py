"""Golden sets as people and other tools write them, and folders of documents as they really are."""

import io
import json
import os
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pymupdf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from evalkit.errors import ConfigError
from evalkit.text.cells import as_items
from tests.benchmarks.test_table import cases, read
from tests.support.product import DEMO, shared, write, write_lines

TWO = [("1", "Who?", ("Ann",)), ("2", "When?", ("May",))]
ROWS = [{"question": "Who?", "answer": "Ann"}, {"question": "When?", "answer": "May"}]
SEARCH = ["+benchmark=table", "benchmark.path=gold.csv", "benchmark.documents=docs", "scenario=retrieval"]
SEARCH += ["benchmark.columns.documents=documents"]


def one_cell(cell, column="answer", **settings):
    pl.DataFrame({"question": ["?"], column: [cell]}).write_csv("a.csv")
    return cases("a.csv", **settings)[0].gold


@pytest.mark.parametrize(
    "document",
    [
        {"question": ["Who?", "When?"], "answer": ["Ann", "May"], "meta": [{"a": 1}, {"a": 2}]},
        {"question": {"0": "Who?", "1": "When?"}, "answer": {"0": "Ann", "1": "May"}},
        {"0": ROWS[0], "1": ROWS[1]},
        {"columns": ["question", "answer"], "index": [0, 1], "data": [["Who?", "Ann"], ["When?", "May"]]},
        {"metrics": [{"name": "x"}], "run": {"cases": ROWS}},
        [row | {"score": float("nan"), "note": "NaN", "most": float("inf")} for row in ROWS],
    ],
)
def test_shapes_of_json(document):
    assert read(write("a.json", json.dumps(document, indent=1))) == TWO


def test_the_content_says_whether_json_has_a_row_a_line():
    assert read(write_lines("a.json", ROWS)) == read(write("a.jsonl", json.dumps(ROWS, indent=1))) == TWO


def test_columns_of_unequal_length_are_refused():
    with pytest.raises(ConfigError, match="'answer' has 1 values"):
        read(write("a.json", json.dumps({"question": ["Who?", "When?"], "answer": ["Ann"]})))


@pytest.mark.parametrize(
    "path", ["in.turns[0].text", "In.turns.0.text", "in.turns[].text", "in.turns[?by=='user'].text"]
)
@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_nested_fields_by_path(path, suffix):
    rows = [
        {"in": {"turns": [{"by": "user", "text": r["question"]}]}, "out": {"đáp án": r["answer"]}}
        for r in ROWS
    ]
    write_lines("a.jsonl", rows)
    pl.DataFrame(rows).write_parquet("a.parquet")
    pl.DataFrame([{name: json.dumps(cell) for name, cell in row.items()} for row in rows]).write_csv("a.csv")
    assert read(f"a.{suffix}", columns={"question": path, "answer": "out.đáp án"}) == TWO


def test_a_wrong_path_is_told_the_right_one():
    write_lines("a.jsonl", [{"question": "?", "out": {"answers": "x"}}])
    with pytest.raises(ConfigError, match=r"benchmark\.columns\.answer.*'out\.answers'"):
        read("a.jsonl", columns={"answer": "out.answer"})


@pytest.mark.parametrize(
    ("cell", "answers"),
    [
        ("[0, 1]", ("[0, 1]",)),
        ("[1 2 3]", ("[1 2 3]",)),
        ("[[1, 2], [3, 4]]", ("[[1, 2], [3, 4]]",)),
        ("('a', 'b')", ("('a', 'b')",)),
        ("[0, 1] | [0; 1]", ("[0, 1]", "[0; 1]")),
        ('["4 May", "May 4"]', ("4 May", "May 4")),
        ("['4 May'\n \"May's 4th\"]", ("4 May", "May's 4th")),
        ("[np.str_('a'), np.str_('b')]", ("a", "b")),
        ("{'text': array(['a', 'b'], dtype=object), 'answer_start': array([1, 2], dtype=int32)}", ("a", "b")),
        ('["#N/A"]', ("#N/A",)),
        ("N/A", ("N/A",)),
        ("#1", ("#1",)),
        ("python:3.11", ("python:3.11",)),
        ("Contains: nuts", ("Contains: nuts",)),
    ],
)
def test_answers_in_a_cell(cell, answers):
    assert one_cell(cell).answers == answers


@pytest.mark.parametrize(
    "cell",
    [
        "#N/A",
        "#REF!",
        "#DIV/0!",
        "#NAME?",
        "#WERT!",
        "#NV",
        "Err:502",
        "icontains:Paris",
        "not-contains: x",
        "similar(0.8):x",
        "is-json",
    ],
)
def test_a_cell_that_is_no_answer_is_named(cell):
    with pytest.raises(ConfigError, match=r"a\.csv, row 2: .*column 'answer'"):
        one_cell(cell)


def test_a_workbooks_error_matters_only_in_a_column_that_is_used():
    book = openpyxl.Workbook()
    for row in (["question", "answer", "note"], ["Who?", "Ann", "#REF!"]):
        book.active.append(row)
    book.save("a.xlsx")
    assert read("a.xlsx") == TWO[:1]
    with pytest.raises(ConfigError, match="row 2: column 'note' holds #REF!"):
        read("a.xlsx", columns={"answer": "note"})


@pytest.mark.parametrize(
    "text",
    [
        "question,answer,,\nWho, then?,Ann,\n",
        "question,answer,,\nWho?,1,200,,\nWhen?,May,,\n",
        "question,answer,note\nWho, then?,Ann,\nWhen?,May,\n",
    ],
)
def test_an_unquoted_comma_is_found_behind_blank_cells(text):
    with pytest.raises(ConfigError, match="row 2 has more cells"):
        read(write("a.csv", text))


@pytest.mark.parametrize(
    "text", ["question,answer,,\nWho?,Ann,,\nWhen?,May", "question,answer\nWho?,Ann,\nWhen?,May"]
)
def test_blank_cells_alone_are_harmless(text):
    assert read(write("a.csv", text)) == TWO


@pytest.mark.parametrize(
    ("cell", "documents"),
    [
        ('{"a": 2, "b": 0}', {"a": 2, "b": 0}),
        ("array(['a', 'b'], dtype='<U1')", {"a": 1, "b": 1}),
        ("{'a', 'b'}", {"a": 1, "b": 1}),
        ("[12 40]", {"12": 1, "40": 1}),
    ],
)
def test_evidence_in_a_cell(cell, documents):
    assert one_cell(cell, "documents", columns={"documents": "documents"}).documents == documents


def test_commas_in_names_that_the_folder_has():
    for name in ("Orchard, winter.md", "Pond.md"):
        write(f"docs/{name}", "x")
    gold = one_cell(
        "pond, Orchard, winter.md", "documents", columns={"documents": "documents"}, documents="docs"
    )
    assert list(gold.documents) == ["Pond.md", "Orchard, winter.md"]


@given(
    st.lists(
        st.text("ab'\", \\é", min_size=1).filter(lambda text: text == text.strip()), min_size=1, max_size=5
    )
)
def test_a_list_survives_each_way_of_printing_it(items):
    for printed in (
        json.dumps(items),
        repr(items),
        str(np.array(items)),
        repr(np.array(items, dtype=object)),
    ):
        assert as_items(printed, ",") == items


def test_a_parquet_column_of_bytes_is_named_and_left(run):
    pictures = {"image": [{"bytes": b"\xff\xd8", "path": "a"}] * 2, "raw": [b"\xff"] * 2}
    pl.concat([pl.DataFrame(ROWS), pl.DataFrame(pictures)], how="horizontal").write_parquet("a.parquet")
    arguments = ["+benchmark=table", "benchmark.path=a.parquet", "scenario=closed-book", "model=extractive"]
    assert "column 'image' holds bytes, so it was not read" in run(*arguments).out
    assert "column 'raw' holds bytes" in run(*arguments, "benchmark.columns.answer=raw", status=2).err


def test_rows_with_no_answer_and_lists_of_numbers_are_pointed_out(run):
    write_lines("a.jsonl", [{"question": "a", "answer": [0, 1]}, {"question": "b", "answer": None}])
    out = run("+benchmark=table", "benchmark.path=a.jsonl", "scenario=closed-book", "model=extractive").out
    assert "each number is an accepted answer" in out and "1 of 2 rows have no answer" in out


@pytest.mark.parametrize(
    ("cell", "doubt"),
    [
        ("03/04/2024", "day or month first"),
        ("18.250", "decimal point"),
        ("1.23457E+11", "lost digits"),
        ({"a": "b"}, "object"),
    ],
)
def test_an_answer_that_can_be_read_two_ways_is_pointed_out(run, cell, doubt):
    write_lines("a.jsonl", [{"question": "a", "answer": "15/04/2024"}, {"question": "b", "answer": cell}])
    out = run("+benchmark=table", "benchmark.path=a.jsonl", "scenario=closed-book", "model=extractive").out
    assert "row 2, column 'answer'" in out and doubt in out


def test_latin_1_file_names(run):
    write("gold.csv", "question,documents\nfox,café.md\nkiln,four à pain.pdf")
    write(os.fsdecode(b"docs/caf\xe9.md"), "A fox.")
    write(os.fsdecode(b"docs/r\xe9sum\xe9.docx"), "")
    Path(os.fsdecode(b"docs/four \xe0 pain.pdf")).write_bytes((DEMO / "kiln-manual.pdf").read_bytes())
    ran = run(*SEARCH)
    assert ran.value("mrr@10") == 1 and "résumé.docx" in ran.out
    for name in (b"set/d\xe9j\xe0.jsonl", b"set/b.jsonl"):
        write(os.fsdecode(name), json.dumps(ROWS[0]))
    assert [name for name, _, _ in read("set")] == ["b/1", "déjà/1"]
    refused = run("+benchmark=table", "benchmark.path=" + os.fsdecode(b"set/d\xe9j\xe0.jsonl"), status=2)
    assert "déjà.jsonl" in refused.err and "UTF-8" in refused.err


def test_a_conversation_is_named_after_a_latin_1_file():
    turn = {"prompt": {"content": [{"text": "?"}]}, "referenceResponses": [{"content": [{"text": "a"}]}]}
    write(os.fsdecode(b"set/d\xe9j\xe0.jsonl"), json.dumps({"conversationTurns": [turn, turn]}))
    assert [case.question.conversation for case in cases("set")] == ["déjà/1"] * 2


def test_links_are_followed_and_every_other_file_is_named(run):
    write("gold.csv", "question,documents\nfox,shared/a.md\nowl,own/b.md")
    for name, text in {
        "elsewhere/a.md": "A fox.",
        "docs/own/b.md": "An owl.",
        "docs/.git/c.md": "fox fox owl owl",
        "docs/own/deck.key": "",
        "docs/empty.txt": " ",
    }.items():
        write(name, text)
    for name, target in {
        "shared": "../elsewhere",
        "again": "own",
        "up": "..",
        "own/loop": "..",
        "gone.md": "x",
    }.items():
        Path("docs", name).symlink_to(target)
    ran = run(*SEARCH)
    assert (ran.value("mrr@10"), ran.arm()["facts"]["chunks"]) == (1, 2)
    assert set(ran.report["omitted"]) == {".git", "own/deck.key", "again", "up", "own/loop", "gone.md"}
    assert all(name in ran.out for name in ("own/deck.key", "gone.md", "no text: empty.txt"))
    write("gold.csv", "question,documents\nfox,deck.key")
    assert "is in benchmark.documents, but is not read" in run(*SEARCH, status=2).err


def test_a_repaired_pdf_and_a_scan_are_named_in_every_run(run):
    write("gold.csv", "question,documents\nfox,a.md")
    write("docs/a.md", "A fox.")
    for pdf in sorted(shared("mmlongbench/data/documents").glob("*.pdf")):
        with pymupdf.open(pdf) as whole:
            if whole.page_count == 17:
                Path("docs/half.pdf").write_bytes(pdf.read_bytes()[: pdf.stat().st_size // 2])
                break
    picture, scan = io.BytesIO(), pymupdf.open()
    Image.new("RGB", (300, 300), "grey").save(picture, "png")
    scan.new_page().insert_image(scan[0].rect, stream=picture.getvalue())
    scan.save("docs/scan.pdf")
    scan[0].insert_text((20, 20), "Scanned with an app")
    scan.save("docs/stamped.pdf")
    first, second = run(*SEARCH), run(*SEARCH)
    for stored in Path("outputs/store/extracted").glob("*.json"):  # as format 1's first release stored them
        write(stored, json.dumps({"pages": json.loads(stored.read_bytes())["pages"]}))
    for ran in (first, second, run(*SEARCH)):
        assert "half.pdf is damaged" in ran.out and "scan.pdf has no text" in ran.out
        assert "stamped.pdf has no text" in ran.out and "scan.pdf is damaged" not in ran.out
