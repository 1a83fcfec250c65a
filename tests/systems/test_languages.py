import json
import shutil
from pathlib import Path

import pytest
import Stemmer

from evalkit.systems import Embedded
from evalkit.text.words import stemmer, terms
from tests.benchmarks.test_retrieval import collection
from tests.support.product import only_whole, shared

# For en, de, ru and hi, bm25s with the language's stemmer. It has none for zh and th, which keep evalkit's own.
XQUAD = {"en": 0.967, "de": 0.940, "ru": 0.952, "hi": 0.955, "zh": 0.966, "th": 0.942}


def xquad(language):
    return ["+benchmark=squad", f"benchmark.path={shared('xquad', f'xquad.{language}.json')}"]


@pytest.mark.parametrize("language", ["de", "zh", *only_whole("en", "ru", "hi", "th")])
def test_xquad(run, language):
    assert run(*xquad(language), f"system.language={language}").value("ndcg@10") == pytest.approx(
        XQUAD[language], abs=0.01
    )


@pytest.mark.parametrize("language", XQUAD)
def test_a_language_is_suggested_where_it_would_help(run, language):
    out = run(*xquad(language), "benchmark.limit=5").out
    assert (
        (f"Set system.language={language}" in out)
        == ("system.language" in out)
        == (language in ("de", "ru", "hi"))
    )


def test_every_snowball_language_can_be_named():
    names = [name for name in Stemmer.algorithms() if "porter" not in name]
    assert len(
        {Embedded(language=name).language for name in names if stemmer(Embedded(language=name).language)}
    ) == len(names)


def test_the_setting(run, cli):
    arguments = collection("c", {"a": "Bilene står her.", "b": "Huset."}, {"1": "bil"}, [("1", "a", 1)])
    ran = run(*arguments, "system.language=no")
    assert ran.value("ndcg@10") == run("run", ran.folder / "experiment.yaml").value("ndcg@10") == 1
    assert [Embedded(language=typed).language for typed in (False, "nb", "pt_BR", "DE")] == [
        "no",
        "no",
        "pt",
        "de",
    ]
    assert "ISO 639-1" in run(*arguments, "system.language=xx", status=2).err


@pytest.mark.parametrize(
    ("language", "one", "other"),
    [
        ("en", "Where is vitamin C?", "Where is vitamin D?"),
        ("en", "Hepatitis A spreads", "Hepatitis spreads"),
        ("en", "what about vitamin a?", "what about vitamin?"),
        ("en", "type I diabetes", "type diabetes"),
        ("fr", "la vitamine C", "la vitamine D"),
        ("ru", "витамин С", "витамин В"),
        ("en", "दाल", "दिल"),
        ("en", "পানি", "পান"),
        ("ta", "கல்", "கால்"),
    ],
)
def test_terms_differ(language, one, other):
    assert sorted(terms(one, language)) != sorted(terms(other, language))


@pytest.mark.parametrize(
    ("language", "one", "other"),
    [
        ("en", "How do I board a ferry? A ferry's ramp", "board ferry ferry ramp"),
        ("fr", "l’eau d'une rivière", "eau rivières"),
        ("de", "die Häu\u00adser", "Haus"),
        ("tr", "İSTANBUL ISPARTA", "istanbul ısparta"),
    ],
)
def test_terms_agree(language, one, other):
    assert terms(one, language) == terms(other, language)


def test_a_stored_index_keeps_its_chunks_and_vectors(run, serve):
    server = serve(
        lambda request: {
            "data": [{"index": n, "embedding": [1.0]} for n, _ in enumerate(request.json["input"])]
        }
    )
    arguments = collection("c", {"a": "Vitamin C", "b": "Vitamin D"}, {"1": "vitamin D"}, [("1", "b", 1)])
    run(*arguments, "system.retriever=hybrid", f"system.embedder.base_url={server.url}")
    (index,) = Path("outputs/store/indexes").iterdir()
    shutil.move(next(index.glob("bm25-*")), index / "bm25")  # where the first release kept its terms
    sent = json.dumps([request.json for request in server.requests])
    assert run(*arguments).value("ndcg@10") == 1
    again = run(
        *arguments, "system.retriever=hybrid", f"system.embedder.base_url={server.url}", "system.language=de"
    )
    assert "indexes_built" not in again.state["stages"]["ingest"]
    assert json.dumps([request.json for request in server.requests]) == sent
