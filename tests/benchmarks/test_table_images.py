"""A user's table with images and with slices of several labels."""

import base64
import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

from tests.support.product import write, write_lines
from tests.support.router import number_of, parts


def picture(colour, kind="png", size=(8, 6), mode="RGB", **options):
    encoded = io.BytesIO()
    Image.new(mode, size, colour).save(encoded, kind, **options)
    return encoded.getvalue()


RED, BLUE = picture("red"), picture("blue", "jpeg")


def table(cells, suffix="parquet"):
    rows = [
        {"id": f"q{n}", "question": f"Question {n}?", "answer": "A", "image": c} for n, c in enumerate(cells)
    ]
    Path("set").mkdir(exist_ok=True)
    path = f"set/questions.{suffix}"
    frame = pl.DataFrame(rows) if suffix != "jsonl" else None
    getattr(frame, f"write_{suffix}")(path) if frame is not None else write_lines(path, rows)
    return [
        "+benchmark=table",
        f"benchmark.path={path}",
        "benchmark.columns.images=image",
        "scenario=closed-book",
    ]


def decoded(url):
    return base64.b64decode(url.partition(",")[2])


def sent(router):
    chats = sorted(router.chats, key=number_of)
    return [
        [decoded(p["image_url"]["url"]) for p in parts(chat) if p["type"] == "image_url"] for chat in chats
    ]


@pytest.mark.parametrize(
    ("suffix", "cells"),
    [
        ("parquet", [RED, BLUE, None]),
        ("parquet", [{"bytes": RED, "path": "gone.png"}, {"bytes": None, "path": "pics/b, c.jpg"}, None]),
        ("csv", ["a.png", "pics\\b, c.jpg", ""]),
        (
            "jsonl",
            [f"data:image/png;base64,{base64.b64encode(RED).decode()}", {"path": "set/pics/b, c.jpg"}, []],
        ),
    ],
    ids=["bytes", "struct", "paths", "json"],
)
def test_a_column_of_images(run, router, suffix, cells):
    write("set/pics/b, c.jpg", "").write_bytes(BLUE)
    Path("set/a.png").write_bytes(RED)
    ran = run(*table(cells, suffix))
    assert sent(router) == [[RED], [BLUE], []] and ran.value() == 1
    assert base64.b64encode(RED) not in (ran.folder / "cases.jsonl").read_bytes()


@pytest.mark.parametrize(
    ("suffix", "cell"),
    [
        ("parquet", [RED, None, BLUE]),
        ("parquet", [{"bytes": RED, "path": None}, {"bytes": BLUE, "path": "b.jpg"}]),
        ("csv", "a.png | b.jpg"),
        ("csv", "['a.png', 'b.jpg']"),
    ],
    ids=range(4),
)
def test_several_images_in_a_cell_reach_the_embedded_system(run, router, suffix, cell):
    options = table([cell], suffix)
    Path("set/a.png").write_bytes(RED)
    Path("set/b.jpg").write_bytes(BLUE)
    run(*options, "scenario=single", f"benchmark.documents={write('docs/a.md', 'A question.').parent}")
    assert sent(router) == [[RED, BLUE]]


def test_images_that_providers_would_refuse_are_converted(run, router):
    sideways = Image.Exif()
    sideways[0x0112] = 6
    deep = io.BytesIO()
    Image.fromarray(np.array([[1000, 4000]], dtype=np.uint16)).save(deep, "png")
    moving = picture("red", "gif", save_all=True, append_images=[Image.new("RGB", (8, 6), "blue")])
    cells = [picture("red", "jpeg", exif=sideways), picture("red", size=(9000, 90)), moving, deep.getvalue()]
    ran = run(*table(cells))
    images = [Image.open(io.BytesIO(content)) for (content,) in sent(router)]
    assert [(own.format, own.size) for own in images[:3]] == [
        ("JPEG", (6, 8)),
        ("JPEG", (2048, 20)),
        ("PNG", (8, 6)),
    ]
    assert np.array(images[3].convert("L")).tolist() == [[63, 255]]
    for out in (ran.out, run(*table(cells)).out):
        assert "1 of the table's images are too large" in out and "only the first is sent" in out


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("gone.png", "there is no file 'gone.png'"),
        ("questions.jsonl", "'questions.jsonl' is damaged, huge, or none of PNG"),
        ("https://example.org/a.png", "is an address"),
        ({"url": "a.png"}, "an object with no bytes or path"),
    ],
)
def test_a_bad_image_is_named_before_anything_is_spent(run, router, cell, message):
    error = run(*table([cell], "jsonl"), status=2).err
    assert "row 1: in column 'image'" in error and message in error and not router.chats


def test_a_model_or_a_service_that_cannot_see_them(run, router, bot):
    options = table([RED])
    assert "Did you mean 'image'" in run(*options, "benchmark.columns.images=imag", status=2).err
    assert "image" in run(*options, "model.name=small/text-only", status=2).err and not router.chats
    bot(lambda request: {"answer": "A"})
    blind = run(*options, "scenario=single", "system=bot")
    assert "rag is asked without the questions' images" in blind.report["cautions"][0]
    server = bot(lambda request: {"answer": "A"}, body={"q": "{{ question }}", "see": "{{ image_urls }}"})
    assert not run(*options, "scenario=single", "system=bot").report["cautions"]
    assert list(map(decoded, server.requests[0].json["see"])) == [RED]
    write(
        "seeing_bot.py", "from PIL import Image\ndef ask(q, images): return str(Image.open(images[0]).size)"
    )
    ran = run(*options, "scenario=single", "system=function", "system.function=seeing_bot.ask")
    assert ran.rows[0]["reply"]["text"] == "(8, 6)" and not ran.report["cautions"]


def test_another_image_is_another_case(run, cli, router):
    first = run(*table([RED, RED]))
    second = run(*table([RED, BLUE]))
    assert sent(router) == [[RED], [RED], [BLUE]]
    assert "The questions changed" in cli("resume", first.folder, status=2).err
    assert "Only 1 of the baseline's 2 cases" in cli("compare", first.folder, second.folder, status=2).err


def test_the_page_shows_them(run, router, browse):
    page = browse(run(*table([[RED, BLUE]])).folder, "#case=q0")
    page.wait_for_selector("figure img")
    assert page.locator("figure figcaption").all_inner_texts() == [
        f"the question's image {n}" for n in (1, 2)
    ]


def test_slices_of_several_labels(run, router):
    write(
        "set.csv",
        'question,answer,skills,place\nOne?,A,Sums | Dates | Sums,"Hue; Vietnam"\nTwo?,B,Dates,Paris\n'
        "Three?,A,\"['Sums', 'Maps']\",Paris\nFour?,A,,Paris\n",
    )
    options = ["+benchmark=table", "benchmark.path=set.csv", "scenario=closed-book"]
    options.append("benchmark.columns.slices=[skills,place]")

    def figures(ran, field):
        return {
            label: (own["closed_book"]["n"], own["closed_book"]["value"])
            for label, own in ran.report["slices"][field].items()
        }

    assert "'Sums | Dates | Sums' was read as one label" in run(*options).out
    ran = run(*options, "benchmark.slice_separator='|'")
    assert (
        figures(ran, "skills") == {"Dates": (2, 0.5), "Maps": (1, 1), "Sums": (2, 1)}
        and "one label" not in ran.out
    )
    by_slice = run(*options, "benchmark.slice_separator={place:';'}")
    assert sorted(figures(by_slice, "place")) == ["Hue", "Paris", "Vietnam"]
    assert "Sums | Dates | Sums" in figures(by_slice, "skills")
    assert run(*options, "benchmark.slice_separator='|'", "benchmark.where.skills=dates").arm()["cases"] == 2
    assert "Did you mean 'skills'" in run(*options, "benchmark.slice_separator={skill:';'}", status=2).err


def test_a_slice_with_too_many_values_is_named(run):
    write_lines("many.jsonl", ({"question": f"Why {n}?", "answer": "A", "ticket": n} for n in range(41)))
    table = ["+benchmark=table", "benchmark.path=many.jsonl", "benchmark.columns.slices=ticket"]
    report = run(*table, "scenario=closed-book", "model=extractive").report
    assert report["slices"] == {}
    assert any("slice ticket has 41 values" in text for text in report["warnings"])
