import base64
import re
import shutil
import zipfile
from datetime import date
from pathlib import Path
from xml.etree import ElementTree

import lxml.html
import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evalkit.documents import Ingest
from evalkit.documents.formats import format_of
from evalkit.documents.formats.base import unless_corrupt
from tests.support.office import paragraph, picture_of, write_docx
from tests.support.product import shared, write, write_lines
from tests.support.router import kinds

TABLE = ["+benchmark=table", "benchmark.path=gold.jsonl", "benchmark.documents=docs"]
CONTENT_PARTS = re.compile(
    r"word/(document|footnotes|endnotes|comments|header\d*|footer\d*)\.xml|xl/sharedStrings\.xml"
    r"|(ppt|xl)/(slides|notesSlides|charts|drawings)/[^/]+\.xml"
)


def read(path, **ingest):
    return unless_corrupt(Path(path), format_of(Path(path)).read, Ingest(**ingest), Path("pictures"))


def text_of(path):
    return "".join(page.text for page in read(path))


def words(text):
    return set(re.findall(r"\w+", text.lower()))


def office_files():
    return sorted(path for path in shared("office").iterdir() if path.suffix not in ("", ".md"))


def xml_parts(path):
    with zipfile.ZipFile(path) as file:
        return [
            ElementTree.fromstring(file.read(name))
            for name in file.namelist()
            if CONTENT_PARTS.fullmatch(name)
        ]


def paragraphs(element):
    for found in (*element.iterfind(".//{*}p"), *element.iterfind(".//{*}si")):
        if found.find(".//{*}p") is None and found.find("{*}fld[@type='slidenum']") is None:
            pieces = (e for e in found.iter() if e.tag.endswith(("}t", "}br", "}tab")))
            yield "".join(piece.text or " " for piece in pieces)


def test_each_office_file_gives_the_words_of_its_xml():
    shares = {}
    for path in office_files():
        if path.suffix == ".html":
            body = lxml.html.parse(path).getroot().body
            own = words(" ".join(body.xpath(".//text()")).replace("H 2 O", "H2O"))
        else:
            own = words(" ".join(text for part in xml_parts(path) for text in paragraphs(part)))
        shares[path.name] = len(own & words(text_of(path))) / len(own)
    print(shares)
    assert len(shares) == 16 and min(shares.values()) >= 0.98


def rows_of(path):
    if path.suffix == ".xlsx":
        sheets = openpyxl.load_workbook(path, data_only=True).worksheets
        return [
            [str(cell) for cell in row if isinstance(cell, str | int)]
            for sheet in sheets
            for row in sheet.values
        ]
    if path.suffix == ".html":
        return [
            [" ".join(cell.xpath(".//text()")).replace("H 2 O", "H2O") for cell in row]
            for row in lxml.html.parse(path).iter("tr")
        ]
    return [list(paragraphs(row)) for part in xml_parts(path) for row in part.iterfind(".//{*}tr")]


def test_each_row_of_a_table_stays_on_one_line():
    count = 0
    for path in office_files():
        lines = [" ".join(re.findall(r"\w+", line)) for line in text_of(path).splitlines()]
        for row in rows_of(path):
            in_order = ".*".join(re.findall(r"\w+", " ".join(row)))
            assert any(re.search(in_order, line) for line in lines), (path.name, row)
            count += bool(in_order)
    assert count > 150


def test_slides_are_pages_with_their_notes_and_charts():
    first, second, _ = read(shared("office/powerpoint_sample.pptx"))
    assert (
        first.text.startswith("# Test Table Slide")
        and "Speaker notes: Some notes on the second slide." in second.text
    )
    assert "| 2021 | 150 | 110 |" in text_of(shared("office/pptx_chart.pptx"))


def test_slides_are_numbered_as_they_are_shown():
    with (
        zipfile.ZipFile(shared("office/powerpoint_sample.pptx")) as old,
        zipfile.ZipFile("moved.pptx", "w") as new,
    ):
        for name in old.namelist():
            content = old.read(name)
            if name == "ppt/presentation.xml":
                content = re.sub(rb"(<p:sldId [^>]*>)(<p:sldId [^>]*>)", rb"\2\1", content, count=1)
            new.writestr(name, content)
    assert read("moved.pptx")[0].text.startswith("# Second slide title")


def test_word_shows_headings_notes_and_the_text_after_tracked_changes():
    changed = "<w:p><w:r><w:t>It is </w:t></w:r><w:del><w:r><w:delText>30</w:delText></w:r></w:del>"
    changed += "<w:ins><w:r><w:t>90</w:t></w:r></w:ins></w:p>"
    path = write_docx(
        Path("a.docx"),
        paragraph("Frist", '<w:pStyle w:val="berschrift2"/>')
        + f"<w:sdt><w:sdtContent>{changed}</w:sdtContent></w:sdt><w:altChunk/>",
        styles='<w:style w:styleId="berschrift2"><w:name w:val="heading 2"/></w:style>',
        footnotes=f"<w:footnote>{paragraph('Calendar days.')}</w:footnote>",
    )
    (page,) = read(path)
    assert page.text == "## Frist\n\nIt is 90\n\n## Footnotes\n\nCalendar days.\n\n"
    assert page.left_out == ("an embedded object",)


def test_a_sheet_reads_as_excel_shows_it():
    book = openpyxl.Workbook()
    for row in (
        ["Prices"],
        [],
        ["Tea", "Since", "Off"],
        ["A|B", date(2024, 3, 1), 0.25],
        [],
        ["C", "=1+1", 3],
    ):
        book.active.append(row)
    book.active["C4"].number_format = "0%"
    book.save("a.xlsx")
    (page,) = read("a.xlsx")
    assert (
        page.text
        == "# Sheet\n\nPrices\n\n| Tea | Since | Off |\n|---|---|---|\n| A\\|B | 2024-03-01 | 25% |\n| C |  | 3 |\n\n"
    )
    assert page.left_out == ("a formula with no saved value",)


@pytest.mark.parametrize(
    "saved",
    [
        'tea,price\nSencha,"4,50"\nAssam,3\n',
        "\ufefftea;price\r\n\r\nSencha;4,50\r\n;\r\nAssam;3\r\n",
        "sep=;\ntea;price;\nSencha;4,50;\nAssam;3;",
        "tea\tprice\nSencha\t4,50\nAssam\t3\n",
    ],
)
def test_csv_as_people_save_it(saved):
    Path("a.csv").write_bytes(saved.encode())
    assert text_of("a.csv") == "| tea | price |\n|---|---|\n| Sencha | 4,50 |\n| Assam | 3 |\n\n"


def test_a_page_loses_its_menus_and_keeps_its_content():
    page = """<meta charset="windows-1252"><title>Café</title><body class="has-sidebar"><script>var x</script>
    <header><a href="/">Home</a> Sign in</header><nav>Products</nav><div id="cookie-banner">We use cookies</div>
    <div class="sidebar"><a href="a">About</a> <a href="b">Jobs</a></div><div role="navigation">Back</div>
    <main><header><h1>Café</h1></header><!-- draft --><ul class="menu"><li><p>Soup, 4 €</p></li><li>Pie</li></ul>
    <p>See <a href="x">the li</a>st<br>of 10<sup>3</sup>.</p><pre>a  b</pre><aside>Closed on Mondays.</aside></main>
    <footer>All rights reserved</footer>"""
    Path("a.html").write_bytes(page.encode("cp1252"))
    assert (
        text_of("a.html")
        == "# Café\n\n- Soup, 4 €\n- Pie\n\nSee the list\nof 10^3.\n\na  b\n\nClosed on Mondays.\n\n"
    )
    assert text_of(write("b.html", "<p>Trà xanh 绿茶</p>")) == "Trà xanh 绿茶\n\n"


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<!doctype html><title>T</title><main><h1>T</h1><p>Text</p></main>", "# T¶Text"),
        ('<div role=main><section id="cookie-consent"><p>We ask first.</section></div>', "We ask first."),
        (
            "<blockquote>So.<footer>The CEO</footer></blockquote><div id=footer>Made by a wiki</div>",
            "So.¶The CEO",
        ),
        (
            '<div class="card-header"><a href="#a">May I?</a></div>Use <a class="menu-item" href=x>Save</a>.',
            "May I?¶Use Save.",
        ),
        ("<aside>Never exceed 40.</aside><article>A comment</article>", "Never exceed 40.¶A comment"),
        (
            "<p><s>100</s>80, log<sub>2</sub>8, 1<sup>st</sup></p><pre>a<br>b</pre>",
            "~~100~~80, log2 8, 1st¶a\nb",
        ),
        ("<math><msup><mn>10</mn><mn>3</mn></msup> <mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "10^3 1/2"),
        (
            '<table><tr><th><h2>Plan</h2><th>SSO<tr><form><td>Team<td><svg aria-label="Yes"></svg></form></tr><p>Note</table>',
            "| Plan | SSO |\n|---|---|\n| Team | Yes |¶Note",
        ),
    ],
)
def test_pages_as_they_are_really_written(page, text):
    assert text_of(write("a.html", page)).strip().replace("\n\n", "¶") == text


def test_a_page_in_another_encoding_is_read_or_named():
    Path("a.html").write_bytes('<meta charset="iso-8859-1"><p>5 €'.encode("cp1252"))
    Path("b.html").write_bytes("<p>Café".encode("cp1252"))
    assert text_of("a.html") == "5 €\n\n" and "save it as UTF-8" in read("b.html")[0].left_out[0]


def test_words_powers_fractions_and_symbols_keep_their_value():
    def run(text, style=""):
        return f"<w:r><w:rPr>{style}</w:rPr><w:t>{text}</w:t></w:r>"

    raised = '<w:vertAlign w:val="superscript"/>'
    runs = [
        *(run("10"), run("1", raised), run("2", raised), run("; "), run("30", "<w:strike/>"), run("45; 1")),
        f"<w:f><w:num>{run('1')}</w:num><w:den>{run('2')}</w:den></w:f>",
        '<w:r><w:t>; 5 </w:t><w:sym w:font="Symbol" w:char="F06D"/><w:t>g</w:t></w:r>',
    ]
    assert (
        text_of(write_docx(Path("a.docx"), f"<w:p>{''.join(runs)}</w:p>"))
        == "10^12; ~~30~~45; 1 1/2; 5 μg\n\n"
    )


def test_a_gap_starts_a_new_table_only_before_a_header():
    book = openpyxl.Workbook()
    for row in (
        ["Area", "Q1", "Q2"],
        ["North", 1, 2],
        [],
        ["South", 3, 4],
        [],
        ["Tea", 2023, 2024],
        ["Assam", 5, 6],
    ):
        book.active.append(row)
    book.save("a.xlsx")
    assert "| North | 1 | 2 |\n| South | 3 | 4 |\n\n| Tea | 2023 | 2024 |\n|---|" in text_of("a.xlsx")


def test_csv_that_is_no_plain_table():
    assert "unbalanced" in read(write("a.csv", 'item,size\nRadio,small\nTV,"55 inch\nFridge,large\n')).error
    assert text_of(write("a.csv", "note\nHello, world\nBye\n")) == "note\nHello, world\nBye\n\n"
    assert text_of(write("a.csv", "Date,May\na,b,c,d\n1,2,3,4\n")).startswith("Date May\n\n| a | b | c | d |")


def test_a_page_reads_only_pictures_that_are_its_own():
    picture = picture_of("A")
    write("site/img/a b.png", "").write_bytes(picture)
    Path("private.png").write_bytes(picture_of("B"))
    sources = [
        "img/a%20b.png",
        f"data:image/png;base64,{base64.b64encode(picture).decode()}",
        "../private.png",
        Path("private.png").resolve(),
        "http://127.0.0.1:1/a.png",
    ]
    (page,) = read(write("site/a.html", "".join(f'<img src="{source}">' for source in sources)), ocr=True)
    assert (len(page.pictures), len({found.file for found in page.pictures}), len(page.left_out)) == (2, 1, 3)


def test_limits():
    with (
        zipfile.ZipFile("bomb.docx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file,
        file.open("word/document.xml", "w") as part,
    ):
        for _ in range(129):
            part.write(bytes(2**20))
    assert "unpacks to over 128 MB" in read("bomb.docx").error
    assert "nested too deeply" in read(write("deep.html", "<div>" * 5000 + "text")).error
    wide = "<table>" + '<tr><td colspan="1000" rowspan="1000">x' * 1000
    assert "cells" in read(write("wide.html", wide)).error
    secret = write("secret.txt", "hunter2").resolve()
    write_docx(
        Path("entity.docx"), paragraph("a&e;"), f'<!DOCTYPE d [<!ENTITY e SYSTEM "{secret.as_uri()}">]>'
    )
    assert text_of("entity.docx") == "a\n\n"


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["word_sample.docx", "pptx_chart.pptx", "xlsx_05_table_with_title.xlsx"]), st.randoms()
)
def test_a_damaged_file_gives_pages_or_a_reason(name, chance):
    content = bytearray(shared("office", name).read_bytes())
    for _ in range(chance.randint(1, 5)):
        content[-chance.randrange(1, len(content) // chance.choice([1, 10]))] = chance.randrange(256)
    Path(name).write_bytes(content)
    found = read(name, ocr=True)
    assert isinstance(found, list) or found.error


def test_a_mixed_folder_with_bad_files(run):
    shutil.copytree(shared("office"), "docs", copy_function=shutil.copyfile)
    Path("docs").chmod(0o755)
    Path("docs/locked.docx").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(600))
    Path("docs/cut.pptx").write_bytes(shared("office/pptx_chart.pptx").read_bytes()[:9000])
    Path("docs/old.csv").write_bytes("thé,prix".encode("cp1252"))
    shutil.copyfile("docs/xlsx_01.xlsx", "docs/misnamed.docx")
    write_lines(
        "gold.jsonl",
        [
            {
                "id": "a",
                "question": "Net retention rate?",
                "answer": "112%",
                "about": "powerpoint_unrecognized_shape",
                "page": 2,
            },
            {"id": "b", "question": "Net retention rate?", "answer": "112%", "about": "cut.pptx", "page": 1},
        ],
    )
    arms = [
        "scenario=head-to-head",
        "benchmark.columns.scope=about",
        "benchmark.columns.pages=page",
        "model=extractive",
    ]
    ran = run(*TABLE, *arms, "scenario.arms.native.context=text")
    assert (ran.value(), ran.value(arm="native"), ran.value("page_hit@1"), ran.arm()["failed"]) == (
        1,
        1,
        1,
        1,
    )
    for said in (
        "locked.docx cannot be read: it has a password",
        "cut.pptx cannot",
        "old.csv cannot be read: it is not UTF-8",
        "misnamed.docx cannot",
    ):
        assert said in ran.out


def test_an_arm_that_sends_files_says_in_the_plan_which_it_cannot(cli, router):
    write_docx(Path("docs/lease.docx"), paragraph("The notice period is 90 days."))
    write_lines("gold.jsonl", [{"question": "Notice?", "answer": "90 days"}])
    said = cli("plan", *TABLE, "scenario=head-to-head", status=0).err
    assert "only with PDFs. These are in another format: lease.docx" in said and "native.context=text" in said


def test_pictures_reach_ocr_and_vision_and_hold_quotes(run, router):
    body = (
        paragraph("Rules")
        + '<w:p><w:r><w:drawing><a:blip r:embed="image"/></w:drawing></w:r></w:p>'
        + paragraph("End")
    )
    write_docx(Path("docs/a.docx"), body, image=picture_of("The gate code is 4711"))
    write_lines(
        "gold.jsonl",
        [{"question": "Rules for the gate code?", "answer": "4711", "quote": "The gate code is 4711"}],
    )
    router.reply = lambda body: "A sign." if "image_url" in kinds(body) else "Answer: 4711"
    ran = run(*TABLE, "benchmark.columns.evidence=quote", "ingest=vision")
    assert (
        ran.rows[-1]["reply"]["passages"][0]["text"]
        == "Rules\n\n[Picture 1]\n\nThe gate code is 4711\n\nA sign.\n\nEnd"
    )
    assert ran.value("evidence_recall") == 1 and "in no document" not in ran.out


def test_no_system_searches_the_gold_or_earlier_results(run):
    write("lease.md", "The notice period is 90 days.")
    write("gold.csv", "question,answer\nHow many days is the notice period?,90\n")
    for _ in range(2):
        ran = run("+benchmark=table", "benchmark.path=gold.csv", "benchmark.documents=.", "model=extractive")
        assert [passage["document"] for passage in ran.rows[-1]["reply"]["passages"]] == ["lease.md"]
    assert "it is a golden set" in ran.report["omitted"]["gold.csv"]


def test_a_record_from_before_these_formats_reads_the_documents_that_it_did(run, cli):
    write("docs/lease.md", "The notice period is 90 days.")
    write("docs/prices.csv", "tea,price\nAssam,3\n")
    write_lines("gold.jsonl", [{"question": "How many days is the notice period?", "answer": "90"}])
    ran = run(*TABLE, "model=extractive", "benchmark.suffixes=md")
    record = ran.folder / "experiment.yaml"
    write(record, record.read_text(encoding="utf-8").replace("  suffixes:\n  - md\n", ""))
    assert "prices.csv" in cli("resume", ran.folder, status=0).out
