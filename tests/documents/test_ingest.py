import io
import json
import shutil
from pathlib import Path

import polars as pl
import pymupdf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from evalkit.documents import Ingest
from evalkit.documents.formats.pdf.pictures import find_pictures
from evalkit.documents.formats.pdf.text_layer import read_pages
from evalkit.documents.pages import splice
from evalkit.systems.embedded.chunks import split
from tests.support.product import DEMO, read_lines, write_lines
from tests.support.router import completion, text_of


def png(size, shade=120):
    pixmap = pymupdf.Pixmap(pymupdf.csRGB, (0, 0, size, size))
    pixmap.clear_with(shade)
    return pixmap.tobytes()


@pytest.mark.parametrize("settings", [{}, {"parser": "pypdf"}, {"mode": "premium"}])
def test_pictures_are_spliced_where_they_stand(project, settings):
    extracted, _ = read_pages(DEMO / "ferry-report.pdf", 0, 3, Ingest(ocr=True, **settings), project)
    (picture,) = extracted.pages[2].pictures
    text = splice(extracted.pages[2], {picture.file: "READ"}, {picture.file: "DESCRIBED"})
    order = [
        text.index(part)
        for part in ("close of December", "[Picture 1 on page 3]", "READ", "DESCRIBED", "The board")
    ]
    assert order == sorted(order)
    assert ("|Tarn Island route|2875 crossings|" in extracted.pages[1].text) == ("mode" in settings)
    assert extracted.pages[1].pictures == []  # a ruled table is no chart


def test_pictures_are_deduplicated_capped_and_tiny_ones_skipped(project):
    document = pymupdf.open()
    for number in range(2):
        page = document.new_page()
        page.insert_text((50, 50), "Enough words on this page for it to be no scan. " * 2)
        page.insert_image((50, 100 + number, 250, 300 + number), stream=png(3000))
        page.insert_image((300, 100, 340, 140), stream=png(16, 10))
    for number, height in enumerate((40, 90, 140)):
        page.draw_rect((60 + 30 * number, 600 - height, 85 + 30 * number, 600), fill=(0, 0, 1))
    document.save("made.pdf")
    pages = read_pages(Path("made.pdf"), 0, 2, Ingest(ocr=True), project / "pictures")[0].pages
    assert [p.name for page in pages for p in page.pictures] == [
        "Picture 1 on page 1",
        "Picture 1 on page 2",
        "Chart 2 on page 2",
    ]
    assert len(list((project / "pictures").iterdir())) == 2
    assert pymupdf.Pixmap(project / "pictures" / pages[0].pictures[0].file).width == 1568


def test_broken_pdfs_are_named_and_the_run_goes_on(run, demo):
    shutil.copytree(DEMO, "copy")
    Path("copy/ferry-report.pdf").write_bytes(b"%PDF-1.7 and nothing more")
    pymupdf.open(DEMO / "kiln-manual.pdf").save(
        "copy/kiln-manual.pdf", encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw="x"
    )
    before = {path: path.read_bytes() for path in Path("copy").iterdir()}
    ran = run(*demo, "benchmark.path=copy")
    assert "ferry-report.pdf cannot be read: it is corrupt" in ran.out
    assert "kiln-manual.pdf cannot be read: it is encrypted" in ran.out
    assert ran.scores.filter(pl.col("status") == "failed").shape[0] == 2 * 17
    figure = ran.arm("rag")["metrics"]["accuracy"]
    assert figure["failures_as_wrong"] == pytest.approx(figure["value"] * 15 / 32)
    assert before == {path: path.read_bytes() for path in Path("copy").iterdir()}


def test_summaries_are_indexed(run, demo, router):
    router.reply = lambda body: "About a planetarium." if "Summarise" in text_of(body) else "Answer: 1"
    ran = run(
        *demo,
        "scenario=single",
        "model=openai/gpt-5",
        "ingest.summarize=true",
        "benchmark.where.id=observatory-7",
    )
    assert "Summary of observatory-guide.pdf: About a planetarium." in json.dumps(router.chats[-1])
    assert ran.arm()["ingest_cost_usd"] == pytest.approx(0.004)


@given(st.text(alphabet="ab .\n语。", max_size=600), st.integers(50, 200), st.integers(0, 49))
def test_chunks_fit_and_lose_nothing(text, size, overlap):
    assert all(0 < len(piece) <= size for piece in split(text, size, overlap))
    assert "".join("".join(split(text, size, 0)).split()) == "".join(text.split())


@pytest.mark.parametrize("text", ["", "<think>The picture seems"])
def test_an_empty_cut_off_description_is_a_failure_and_is_not_kept(run, cli, demo, router, text):
    router.reply = lambda body: completion(text, finish="length")
    arguments = [*demo, "scenario=single", "ingest=vision"]
    ran = run(*arguments, status=3)
    pictures = len(router.chats)
    assert (
        f"{pictures} of {pictures} picture descriptions failed" in ran.err
        and "vision_model.max_tokens" in ran.err
    )
    assert ran.report["spent_usd"] == pytest.approx(0.001 * pictures)
    router.reply = lambda body: "A chart."
    assert run(*arguments).report["cautions"] == [] and len(router.chats) == 2 * pictures


def test_an_empty_description_that_an_earlier_release_kept_is_bought_again_once(run, demo, router):
    router.reply = lambda body: "A chart."
    arguments = [*demo, "scenario=single", "ingest=vision"]
    run(*arguments)
    pictures = len(router.chats)
    (cache,) = Path("outputs/store/replies").rglob("*.jsonl")
    write_lines(cache, ([key, reply | {"text": "", "truncated": True}] for key, reply in read_lines(cache)))
    for _ in range(2):
        assert "A chart." in str(run(*arguments).rows) and len(router.chats) == 2 * pictures


def test_a_description_that_is_cut_short_is_used_and_named(run, cli, demo, router):
    router.reply = lambda body: completion("A chart of", finish="length")
    ran = run(*demo, "scenario=single", "ingest=vision")
    cli("rescore", ran.folder, status=0)
    assert "picture descriptions were cut off at the token cap" in ran.report["cautions"][0]


@pytest.mark.parametrize(("gap", "kinds"), [(30, ["Picture", "Picture"]), (0, ["Scan"])])
def test_pictures_that_stand_apart_are_not_a_scan(project, gap, kinds):
    page = pymupdf.open().new_page()
    for number in range(2):
        picture, top = io.BytesIO(), 20 + number * (380 + gap)
        Image.new("RGB", (550, 380), (200 * number, 0, 0)).save(picture, "png")
        page.insert_image(pymupdf.Rect(20, top, 570, top + 380), stream=picture.getvalue())
    assert [found.kind for found in find_pictures(page, Ingest(vision=True), project)] == kinds
