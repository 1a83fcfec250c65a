import csv
import io
import json
import tempfile
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.benchmarks import Table
from evalkit.benchmarks.base import Loading
from evalkit.errors import ConfigError
from evalkit.store.data import Store
from tests.support.product import DEMO, write, write_lines
from tests.support.recordings import single

ROWS = [
    {"id": "007", "question": "Giá; bao nhiêu?", "answer": "1.10"},
    {"id": "8", "question": 'Two\n"lines"', "answer": "NA"},
]
EXPECTED = [(row["id"], row["question"], (row["answer"],)) for row in ROWS]


def cases(path, **settings):
    return Table(name="t", path=path, **settings).select(Loading(Store(Path("store"))), needs_documents=False)


def read(path, **settings):
    return [(case.id, case.question.text, case.gold.answers) for case in cases(path, **settings)]


def delimited(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


MESSY = [
    ["Golden set"],
    [],
    [" ID", "Question ", "ANSWER", ""],
    list(ROWS[0].values()),
    ["", "", ""],
    list(ROWS[1].values()),
]


@pytest.mark.parametrize("separator", ",;\t")
def test_as_excel_saves_it(separator):
    Path("a.csv").write_bytes(delimited(MESSY, separator).encode("utf-8-sig"))
    assert read("a.csv") == EXPECTED


def test_a_workbook_keeps_what_excel_shows():
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Cases")
    for row in MESSY:
        sheet.append(row)
    for place, value, shown in (("A4", 7, "000"), ("C4", 1.1, "0.00"), ("A6", 8.0, "General")):
        sheet[place], sheet[place].number_format = value, shown
    book.save("a.xlsx")
    assert read("a.xlsx") == EXPECTED
    sheet["C6"] = "=A1"
    book.save("a.xlsx")
    with pytest.raises(ConfigError, match="formula in C6 has no saved value"):
        read("a.xlsx")


def test_other_formats_and_several_files():
    write("set/a.jsonl", json.dumps(ROWS[0]).replace('"1.10"', "1.10"))
    write("set/b.json", json.dumps({"version": 1, "cases": ROWS[1:]}))
    pl.DataFrame(ROWS).write_parquet("a.parquet")
    assert (
        read("set")
        == read("set/*.json*")
        == read(["set/a.jsonl", "set/b.json"])
        == read("a.parquet")
        == EXPECTED
    )


@given(
    st.lists(st.text("ab,;\t\"'\n|é ", min_size=1).filter(lambda t: t == t.strip()), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
)
def test_any_question_survives_csv(texts, separator):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.csv")
        path.write_bytes(
            delimited([["question", "answer"], *([text, "x"] for text in texts)], separator).encode()
        )
        assert [question for _, question, _ in read(path)] == texts


def test_roles_in_any_language_and_lists_in_cells():
    write(
        "a.csv",
        'Câu hỏi;Đáp án;Lựa chọn;Nguồn;Trang\nMàu gì?;xanh;"A. đỏ\nB. xanh";KILN-manual, ferry-report.pdf;1-2, 5\nAi?;a | b;;;\n',
    )
    columns = {
        "question": "câu_hỏi",
        "answer": "đáp án",
        "options": "Lựa chọn",
        "documents": "Nguồn",
        "pages": "Trang",
    }
    first, second = cases("a.csv", columns=columns, documents=DEMO)
    assert (first.question.options, first.gold.answers, second.gold.answers) == (
        {"A": "đỏ", "B": "xanh"},
        ("B",),
        ("a", "b"),
    )
    assert (list(first.gold.documents), first.gold.pages) == (
        ["kiln-manual.pdf", "ferry-report.pdf"],
        (1, 2, 5),
    )
    assert first.question.prompt.startswith("Màu gì?\n\nA. đỏ\nB. xanh")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            b"id,question,answer\n1,a,b\n\n1,c,d\n2,,e\n",
            r"row 4: the id '1' is also that of a.csv, row 2.\na.csv, row 5: the question is empty",
        ),
        ("a.csv", "question,answer\ncafé,b".encode("cp1252"), "benchmark.encoding="),
        ("a.csv", "question,answer\na,b".encode("utf-16-le"), "benchmark.encoding="),
        ("a.csv", b"query,answer\na,b", "benchmark.columns.question"),
        ("a.csv", b"question,answers\na,b", "Did you mean 'answers'"),
        ("a.csv", b"question,answer\none, two,b", "row 2 has more cells"),
        ("a.csv", b'question,answer\n"one,b\ntwo,c', "row 2: a quotation mark"),
        ("a.csv", b"question,answer\n" + b"x" * (2**20 + 1) + b",b", "past a cell's limits"),
        ("a.jsonl", b'{"question": "a", "answer": ' + b"[" * 70 + b"]" * 70 + b"}", "64 levels"),
        ("a.json", b"[" * 100_000, "deeper than 64"),
        ("a.xlsx", b"not a workbook", "Save it as .xlsx"),
        ("a.parquet", b"not parquet", "not a Parquet file"),
    ],
    ids=range(12),
)
def test_refusals(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(ConfigError, match=message):
        read(name)


def test_an_oversized_file_is_refused_unread_and_a_named_encoding_is_used():
    with Path("big.csv").open("wb") as file:
        file.truncate(300 * 2**20)
    with pytest.raises(ConfigError, match="over 256 MB"):
        read("big.csv")
    Path("a.csv").write_bytes("question,answer\ncafé,b".encode("cp1252"))
    assert read("a.csv", encoding="cp1252") == [("1", "café", ("b",))]


def test_write_back_fills_a_copy_with_no_formula(run):
    arguments = single(["=1+1", "<r>\x07</r>"])
    write("golden.csv", "id;question;answer;Kết quả;Note\nq0;=SUM(A1);=1+1;old;007\nq1;b;c;;\n")
    before = Path("golden.csv").read_bytes()
    ran = run(*arguments, "benchmark.path=golden.csv", "benchmark.write_back.answer=kết quả")
    sheet = openpyxl.load_workbook(ran.folder / "results.xlsx")["rag"]
    assert [cell.value for cell in sheet[1]] == [
        "id",
        "question",
        "answer",
        "Kết quả",
        "Note",
        "score",
        "score reason",
        "run status",
    ]
    assert [cell.value for cell in sheet[2]][:6] == ["q0", "=SUM(A1)", "=1+1", "=1+1", "007", 1]
    assert {cell.data_type for row in sheet for cell in row} == {"s", "n"}
    assert Path("golden.csv").read_bytes() == before


def test_a_check_follows_the_answer_column_and_a_baseline_follows_renumbered_rows(run, cli):
    cli("init", status=0)
    rows = [
        "question,Expected,source,topic,must not say",
        "How many days does delivery take?,4,,,",
        "Who is the king?,Not answerable,,,",
    ]
    write("golden.csv", "\n".join(rows))
    assert "no column 'answer'" in run("+experiment=my-eval", status=2).err
    arguments = ["+experiment=my-eval", "benchmark.columns.answer=Expected", "gate.floors.pass=0"]
    before = run(*arguments)
    assert before.value("pass") == 0.5
    write("golden.csv", "\n".join([rows[0], "A new question?,x,,,", *rows[1:]]))
    assert (
        "2 of the baseline's 2"
        in cli("compare", before.folder, run(*arguments).folder, "gate.tolerance=0", status=0).out
    )


def test_init_runs_as_it_is_and_overwrites_nothing(run, cli):
    cli("init", status=0)
    assert run("+experiment=my-eval").value("pass") == 1
    assert "answer: reply.text" in cli("+experiment=my-eval", "system=my-bot", "--cfg", status=0).out
    write_lines("golden.csv", [])
    assert "would overwrite" in cli("init", status=2).err
