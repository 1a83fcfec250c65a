import base64
import hashlib
import json
import shutil
from pathlib import Path

import pytest

from tests.support.product import DEMO, read_lines, shared, write
from tests.support.router import kinds, parts, text_of
from tests.support.servers import Answer

together = pytest.mark.xdist_group("mmlongbench")  # one process, so that the PDFs are read by OCR once


def unanswerable(cases):
    return sum(case["gold"]["answers"] == ["Not answerable"] for case in cases)


@pytest.fixture
def real(common, project):
    path = shared("mmlongbench")
    (project / "outputs/store").mkdir(parents=True)
    for name in ("extracted", "ocr", "pictures"):
        (common / "mmlongbench" / name).mkdir(parents=True, exist_ok=True)
        (project / "outputs/store" / name).symlink_to(common / "mmlongbench" / name)
    return [
        "+benchmark=mmlongbench",
        f"benchmark.path={path}",
        "benchmark.missing_documents=skip",
        "run.page_pictures=5",
    ]


@pytest.fixture
def some_real(real, whole):
    """Reading the pictures of all 14 PDFs takes minutes."""
    return real if whole else [*real, "benchmark.max_documents=3"]


@together
def test_page_hit_on_real_pdfs(run, real, whole):
    ran = run(*real, "scenario=single", "ingest=ocr" if whole else "ingest=text", "model=extractive")
    assert ran.arm()["answered"] == 129
    assert ran.arm()["metrics"]["page_hit@5"]["n"] == 87
    assert ran.value("page_hit@5") >= (0.76 if whole else 0.6)


def test_missing_pdfs_are_counted(run):
    arguments = [
        "+benchmark=mmlongbench",
        f"benchmark.path={shared('mmlongbench')}",
        "ingest=text",
        "model=extractive",
    ]
    assert "120 of 134 PDFs are missing" in run(*arguments, status=2).err


def test_the_wrong_pdf_is_left_out_and_the_slices_are_the_authors(run):
    arguments = [
        "+benchmark=mmlongbench",
        f"benchmark.path={shared('mmlongbench')}",
        "scenario=closed-book",
        "model=extractive",
    ]
    ran = run(*arguments)
    assert (
        ran.arm()["cases"] == 1072
        and "10 cases were left out" in ran.out
        and "keep_wrong_pdf=true" in ran.out
    )
    kept = run(*arguments, "benchmark.keep_wrong_pdf=true")
    sizes = {name: figures["closed_book"]["n"] for name, figures in kept.report["slices"]["evidence"].items()}
    assert sizes == {"single-page": 494, "cross-page": 372, "unanswerable": 223}
    assert "keeps 10 cases" in kept.out
    record = kept.folder / "experiment.yaml"
    write(record, record.read_text(encoding="utf-8").replace("  keep_wrong_pdf: true\n", ""))
    assert run("run", record).arm()["cases"] == 1082  # as an earlier release wrote it


@together
def test_the_oracle_is_asked_only_where_there_is_evidence(run, some_real, whole, router):
    router.reply = lambda body: "Answer: Not answerable"
    ran = run(
        *some_real,
        "scenario=diagnose",
        "ingest=text",
        "~scenario.arms.long_context",
        "scenario.compare=[[oracle,rag]]",
    )
    oracle, cases = ran.arm("oracle"), read_lines(ran.folder / "cases.jsonl")
    assert (oracle["failed"], oracle["answered"] + oracle["skipped"]) == (0, len(cases))
    assert 0 < oracle["answered"] < len(cases)
    # A few unanswerable questions do name evidence, and one of them weighs more in a sample.
    assert ran.value(arm="oracle") < (0.05 if whole else 0.1) < ran.value(arm="rag")
    assert ran.report["comparisons"][0]["failures_as_wrong"]["n"] == oracle["answered"]
    without_passages = [text_of(body) for body in router.chats if "[S1: " not in text_of(body)]
    assert sum("Answer from what you know" in text for text in without_passages) == len(cases)
    assert all(
        "Answer from what you know" in text or "found no passages" in text for text in without_passages
    )


@together
@pytest.mark.parametrize(
    ("scenario", "native_model", "native_parts", "rag_model"),
    [
        ("head-to-head", "anthropic/claude-sonnet-5.6", {"file", "text"}, "anthropic/claude-sonnet-5.6"),
        ("symmetric-cheap", "openai/gpt-5.4-mini", {"text"}, "openai/gpt-5.4-mini"),
        ("cost-arbitrage", "anthropic/claude-opus-4.7", {"file", "text"}, "openai/gpt-5.4-mini"),
    ],
)
def test_what_each_arm_sends(run, some_real, whole, router, scenario, native_model, native_parts, rag_model):
    router.reply = lambda body: (
        "DESCRIBED-PICTURE" if "image_url" in kinds(body) else "Answer: Not answerable"
    )
    ran = run(*some_real, f"scenario={scenario}", "vision_model=openai/gpt-5")
    chats, cases = router.chats, read_lines(ran.folder / "cases.jsonl")
    pictures = [body for body in chats if "image_url" in kinds(body)]
    rag = [body for body in chats if "[S1: " in text_of(body) or "found no passages" in text_of(body)]
    native = [
        body for body in chats if "image_url" not in kinds(body) and not any(body is other for other in rag)
    ]
    assert (len(native), len(rag)) == (len(cases), len(cases))
    assert {body["model"] for body in pictures} == {"openai/gpt-5"}
    assert (
        len({parts(body)[0]["image_url"]["url"] for body in pictures}) == len(pictures) > (50 if whole else 5)
    )
    assert all("Do not transcribe" in text_of(body) for body in pictures)
    assert all(body["model"] == rag_model and kinds(body) == {"text"} for body in rag)
    assert any("DESCRIBED-PICTURE" in text_of(body) for body in rag)
    for body in native:
        assert (body["model"], kinds(body)) == (native_model, native_parts)
        assert "DESCRIBED-PICTURE" not in text_of(body)
        if "file" in native_parts:
            file = parts(body)[0]["file"]
            source = shared("mmlongbench/data/documents", file["filename"])
            assert base64.b64decode(file["file_data"].partition(",")[2]) == source.read_bytes()
            assert {"id": "file-parser", "pdf": {"engine": "native"}} in body["plugins"]
    assert ran.value(arm="native") == pytest.approx(unanswerable(cases) / len(cases))
    assert "read by OCR and openai/gpt-5" in ran.out


@together
@pytest.mark.parametrize("scenario", ["head-to-head", "symmetric-cheap", "cost-arbitrage"])
def test_no_request_depends_on_gold(run, real, router, scenario):
    shutil.copytree(shared("mmlongbench/data/documents"), "altered/documents")
    rows = json.loads(shared("mmlongbench/data/samples.json").read_bytes())
    altered = {"answer": "9", "answer_format": "Int", "evidence_pages": "[1]", "evidence_sources": "[]"}
    write("altered/samples.json", json.dumps([row | altered for row in rows]))
    arguments = [*real, f"scenario={scenario}", "ingest=text", "run.reuse=false", "benchmark.limit=40"]

    def sent(*overrides):
        router.requests.clear()
        run(*arguments, *overrides)
        return sorted(hashlib.sha256(request.body).digest() for request in router.requests if request.body)

    first = sent()
    assert len(first) == 80
    assert first == sent("benchmark.path=altered")


@pytest.fixture
def hub(serve):
    rows = [
        {
            "doc_id": name,
            "doc_type": "Guide",
            "question": f"Question {number}?",
            "answer": answer,
            "answer_format": answer_format,
            "evidence_pages": "[1]",
            "evidence_sources": "['Table']",
        }
        for name in ("ferry-report.pdf", "kiln-manual.pdf", "orchard-survey.pdf")
        for number, (answer, answer_format) in enumerate(
            [("7", "Int"), ("Not answerable", "None"), ("x", "Str")]
        )
    ]
    samples = json.dumps(rows).encode()

    def respond(request):
        content = samples if request.path.endswith(".json") else (DEMO / Path(request.path).name).read_bytes()
        if span := request.headers["Range"]:
            return Answer(content[int(span[6:-1]) :], 206)
        return Answer(content[:500], headers={"Content-Length": len(content)})  # then the line drops

    server = serve(respond)
    source = [
        f"benchmark.url={server.url}",
        f"benchmark.checksum=sha256:{hashlib.sha256(samples).hexdigest()}",
    ]
    return server, ["+benchmark=mmlongbench", *source, "model=extractive", "ingest=text"]


def test_only_needed_pdfs_are_downloaded_and_a_download_resumes(run, hub):
    server, arguments = hub
    ran = run(*arguments, "benchmark.documents=kiln-manual.pdf", "benchmark.unanswerable=false")
    assert sorted(set(ran.scores["case"])) == ["kiln-manual.pdf::Q000", "kiln-manual.pdf::Q002"]
    assert [(r.path, r.headers["Range"]) for r in server.requests[2:]] == [
        ("/documents/kiln-manual.pdf", None),
        ("/documents/kiln-manual.pdf", "bytes=500-"),
    ]
    assert run(*arguments, "benchmark.max_documents=2", "benchmark.formats=[int]").arm()["answered"] == 2


def test_a_download_with_the_wrong_checksum_is_discarded(run, hub):
    assert "not the pinned" in run(*hub[1], "benchmark.checksum=sha256:00", status=2).err
    assert not list(Path("outputs").rglob("samples.json"))
