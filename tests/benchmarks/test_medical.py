import hashlib
import io
import json
import re
import shutil
import unicodedata
import zipfile
from pathlib import Path

import pymupdf
import pytest
from PIL import Image

from evalkit.benchmarks import MedXpertQA
from evalkit.benchmarks.base import Loading
from evalkit.store.data import Store
from tests.support.product import read_lines, shared, write_lines
from tests.support.router import parts, text_of
from tests.support.servers import Answer

MODES = [("RGB", "JPEG"), ("RGBA", "PNG"), ("L", "JPEG"), ("P", "PNG"), ("CMYK", "JPEG")]


def stand_ins(names):
    """An images.zip in every mode, whose PNGs hide under .jpeg names too."""
    pictures = []
    for mode, kind in MODES:
        pictures.append(io.BytesIO())
        Image.linear_gradient("L").resize((160, 120)).convert(mode).save(pictures[-1], kind)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("../escapes.txt", "never unpacked")
        for number, name in enumerate(names):
            zipped.writestr(f"images/{name}", pictures[number % len(MODES)].getvalue())
    return archive.getvalue()


def test_mm_cases_render_identically_twice(project, whole):
    rows = read_lines(shared("medxpertqa/MM/test.jsonl"))[:: 1 if whole else 20]
    Path("copy/MM").mkdir(parents=True)
    write_lines("copy/MM/test.jsonl", rows)
    Path("copy/images.zip").write_bytes(stand_ins([name for row in rows for name in row["images"]]))
    benchmark = MedXpertQA(name="medxpertqa", url="unused", path="copy")
    loadings = [Loading(Store(project / name)) for name in ("one", "two")]
    cases = benchmark.select(loadings[0], needs_documents=True)
    one, two = (benchmark.corpus(cases, loading) for loading in loadings)
    assert (len(one.pdfs), one.fingerprint) == (2000 if whole else 100, two.fingerprint)

    def squeezed(text):
        return "".join(unicodedata.normalize("NFKC", text).split())

    for row, case in zip(rows, cases, strict=True):
        document = pymupdf.open(one.pdfs[f"{case.id}.pdf"])
        assert squeezed(case.question.text) in squeezed("".join(page.get_text() for page in document)), (
            case.id
        )
        assert sum(len(page.get_image_info()) for page in document) == len(row["images"])


def invented(number, images, label="B"):
    return {
        "id": f"MM-{number}",
        "question": "A made-up value is ≤ 5 µm & <b>rising</b>. Why?\nAnswer Choices: (A) One (B) Two",
        "options": {"A": "One", "B": "Two"},
        "label": label,
        "images": images,
        "medical_task": ["Diagnosis", "Treatment"][number % 2],
        "body_system": "Other / NA",
        "question_type": "Reasoning",
    }


def test_medxpertqa_downloads_filters_and_never_shows_the_label(run, router, serve):
    files = {"/images.zip": stand_ins(["a.jpeg"])}

    def respond(request):
        content = files[request.path]
        return Answer(content, headers={"X-Linked-ETag": f'"{hashlib.sha256(content).hexdigest()}"'})

    def sent(label, *overrides):
        files["/MM/test.jsonl"] = json.dumps(invented(0, ["a.jpeg"], label)).encode()
        files["/MM/dev.jsonl"] = json.dumps(invented(1, [], label)).encode()
        router.requests.clear()
        shutil.rmtree("outputs", ignore_errors=True)
        ran = run(
            "+benchmark=medxpertqa",
            f"benchmark.url={serve(respond).url}",
            "benchmark.split=all",
            "ingest=text",
            *overrides,
        )
        return ran, sorted(request.body for request in router.requests)

    (wrong, first), (right, second) = sent("B"), sent("A")
    assert first == second and right.value() == 1
    assert set(right.report["slices"]["pictures"]) == {"with images", "text only"}
    assert all(text_of(body).count("A. One") == 1 for body in router.chats)
    assert any(
        "≤ 5 µm & <b>rising</b>" in parts(body)[0].get("text", "").partition("Use the")[0]
        for body in router.chats
    )
    assert not list(Path().rglob("escapes.txt")) and wrong.folder != right.folder
    assert sent("A", "benchmark.require_images=true")[0].arm()["cases"] == 1
    assert sent("A", "benchmark.where.medical_task=treatment")[0].scores["case"][0] == "MM-1"


@pytest.mark.parametrize(("arm", "published"), [("baseline", 0.7344), ("rag", 0.7997)])
def test_mirage_reproduces_the_published_figures(mirage, arm, published):
    accuracy = mirage.value(arm=arm)
    print(arm, accuracy, mirage.arm(arm)["unparsed"])
    assert round(mirage.value("official_accuracy", arm), 4) == published
    tasks = [task[arm]["value"] for task in mirage.report["slices"]["task"].values()]
    assert len(tasks) == 5 and accuracy == pytest.approx(sum(tasks) / 5)
    assert published - 0.04 < accuracy < published


def test_mirage_on_pubmedqa_abstracts(run, router):
    corpus = shared("mirage/pubmedqa/test_set.json")
    ran = run(
        "+benchmark=mirage",
        f"benchmark.path={shared('mirage')}",
        "benchmark.tasks=pubmedqa",
        f"benchmark.documents={corpus}",
        "benchmark.limit=20",
    )
    sources = json.loads(corpus.read_bytes())
    assert sum(row["reply"]["passages"][0]["document"] == row["case"][9:] for row in ran.rows) >= 17
    assert not any(sources[row["case"][9:]]["LONG_ANSWER"] in json.dumps(row) for row in ran.rows)


def test_mirage_searches_its_downloaded_corpus_with_the_question_alone(run, router, serve):
    snippets = write_lines(
        "book.jsonl",
        [{"id": "b_0", "title": "Book", "content": "Gills."}, {"id": "b_1", "content": "Zebra."}],
    )
    questions = {
        "mmlu": {
            "q": {"question": "What are gills?", "options": {"A": "Zebra", "B": "Organs"}, "answer": "B"}
        }
    }
    url = serve(lambda request: questions if "benchmark" in request.path else Path(snippets).read_bytes()).url
    ran = run(
        "+benchmark=mirage",
        f"benchmark.url={url}",
        "~benchmark.checksums",
        f"benchmark.corpus_url={url}",
        "benchmark.corpus_files=book.jsonl",
    )
    assert [passage["document"] for passage in ran.rows[0]["reply"]["passages"]] == ["b_0"]


def test_each_figure_has_the_questions_name_and_its_own_description(run, router):
    Path("copy/images").mkdir(parents=True)
    Path("copy/MM").mkdir()
    names = [f"MM-0-{letter}.jpeg" for letter in "abcde"]
    for number, name in enumerate(names):
        Image.new("RGB", (900, 620), (50 * number, 90, 200)).save(f"copy/images/{name}")
    write_lines("copy/MM/test.jsonl", [invented(0, names)])
    numbers = iter(range(9))
    router.reply = lambda body: f"Zzz{next(numbers)}" if len(parts(body)) > 1 else "Answer: B"
    run(
        "+benchmark=medxpertqa",
        "benchmark.path=copy",
        "scenario=single",
        "ingest.ocr=false",
        "run.concurrency=1",
    )
    prompt = text_of(router.chats[-1])
    assert re.findall(r"Figure [A-Z]|Image \d|Zzz\d", prompt) == [
        text for number, letter in enumerate("ABCDE") for text in (f"Figure {letter}", f"Zzz{number}")
    ]
