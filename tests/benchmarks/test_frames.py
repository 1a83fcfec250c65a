"""FRAMES' questions, its links, and its articles from a MediaWiki API on loopback or from a folder."""

import bz2
import json
import time
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.benchmarks.wikipedia.articles import article_from_html
from evalkit.benchmarks.wikipedia.links import canonical_title, split_links, title_of
from tests.support.product import read_lines, shared, write
from tests.support.router import text_of
from tests.support.servers import Answer

WIKI = "https://en.wikipedia.org/wiki/"
HTML = """<div class="mw-parser-output"><table class="infobox"><tr><th>Born</th><td>1791</td></tr>
<tr><th>Party</th><td>None</td></tr></table><p>All about {0}.<sup class="reference">[1]</sup></p>
<table class="wikitable"><tr><th>Year</th><th>Votes</th></tr><tr><td>1856</td><td>174</td></tr></table></div>"""


def frames(*links):
    """Overrides for a file with a question for each list of links."""
    rows = [f"{10 + n}\tQuestion {n}?\tA\tTabular reasoning\t{own!r}\n" for n, own in enumerate(links)]
    write("test.tsv", "\tPrompt\tAnswer\treasoning_types\twiki_links\n" + "".join(rows))
    return ["+benchmark=frames", "benchmark.path=test.tsv"]


def article(request):
    title = request.query["page"]
    if title == "Gone":
        return {"error": {"code": "missingtitle", "info": "The page you specified doesn't exist."}}
    title = {"Old name": "New name"}.get(title, title)
    return {"parse": {"title": title, "pageid": 1, "revid": 1000 + len(title), "text": HTML.format(title)}}


def fetching(server, rate=10_000):
    return [f"benchmark.wikipedia_url='{server.url}/{{language}}'", f"benchmark.requests_per_second={rate}"]


@pytest.mark.parametrize(
    ("cell", "ids"),
    [
        (f"{WIKI}Calton,_Glasgow  ", ["Calton, Glasgow"]),
        ("https://en.m.wikipedia.org/wiki/iPhone_X#:~:text=The%20X,released.", ["IPhone X"]),
        (f"{WIKI}Escape_from_L.A., {WIKI}Pain_%26_Gain#Cast, ", ["Escape from L.A.", "Pain & Gain"]),
        ("en.wikipedia.org/wiki/AC/DC", ["AC/DC"]),
        (f"{WIKI}Pok%C3%A9mon (NOT REQUIRED, BUT HELPFUL) ", ["Pokémon"]),
        (f"{WIKI}Men%2527s_singles", ["Men's singles"]),
        (f"{WIKI}C++", ["C++"]),
        ("https://en.wikipedia.org/w/index.php?title=Bronco&redirect=no", ["Bronco"]),
        ("https://en.wikipedia.org/w/index.php?search=A+moss&title=Special:Search", ["A moss"]),
        ("https://simple.wikipedia.org/wiki/Football", ["simple:Football"]),
    ],
)
def test_links(cell, ids):
    assert [title_of(link).id for link in split_links(cell)] == ids


@given(st.text("aéß東 _,.()&+'/?:", min_size=1).filter(canonical_title))
def test_any_title_survives_its_link(title):
    (link,) = split_links(WIKI + quote(title, safe=""))
    assert title_of(link).text == canonical_title(title)


def test_all_824_rows(run, serve):
    wiki = serve(lambda request: {"parse": {"title": "T", "revid": 7, "text": request.query["page"]}})
    ran = run(
        "+benchmark=frames",
        f"benchmark.path={shared('frames/test.tsv')}",
        *fetching(wiki),
        "model=extractive",
    )
    counts = {label: arms["rag"]["n"] for label, arms in ran.report["slices"]["reasoning_types"].items()}
    assert counts == {
        "Multiple constraints": 549,
        "Numerical reasoning": 293,
        "Temporal reasoning": 278,
        "Tabular reasoning": 236,
        "Post processing": 107,
    }
    answered = {name: arm["answered"] for name, arm in ran.report["arms"].items()}
    assert answered == {"closed_book": 824, "rag": 824, "oracle": 824}
    assert list(ran.report["omitted"]) == ["https://w.wiki/ASFv"]
    asked = [(request.path, request.query["page"]) for request in wiki.requests]
    assert len(asked) == len(set(asked)) == len(ran.state["dataset"]["revisions"]) == 2522


def test_the_three_arms_and_what_cannot_be_resolved(run, router, serve):
    wiki = serve(article)
    router.reply = lambda body: "VERDICT: CORRECT" if "VERDICT" in text_of(body) else "Answer: B"
    links = [f"{WIKI}Old_name#Life", f"{WIKI}Gone"], [f"{WIKI}Question"], ["https://example.org/wiki/A"]
    options = [*frames(*links), *fetching(wiki)]
    closed = run(*options, "scenario=closed-book")
    assert wiki.requests == [] and "not comparable with their figures" in closed.report["cautions"][0]
    router.requests.clear()
    ran = run(*options, "benchmark.where.id=10", "judge=correctness", "run.reuse=false")
    assert ran.report["primary_metric"] == "judge_accuracy" and ran.value("judge_accuracy") == 1
    texts = sorted((text_of(chat) for chat in router.chats if "VERDICT" not in text_of(chat)), key=len)
    found = [[name for name in ("New name", "Question") if f"All about {name}.\n" in text] for text in texts]
    assert sorted(found) == [[], ["New name"], ["Question"]]
    assert "| Born | 1791 |" in texts[-1] and "| 1856 | 174 |" in texts[-1] and "[1]" not in texts[-1]
    assert ran.state["dataset"]["revisions"] == {"Old name": 1008, "Question": 1008}
    assert ran.report["omitted"] == {
        f"{WIKI}Gone": "Wikipedia has no such article",
        "https://example.org/wiki/A": "it is not a link to Wikipedia",
    }
    assert all(link in ran.out for link in ran.report["omitted"]) and "1 of 1 cases lack" in ran.out
    skipping = run(*options, "benchmark.missing_documents=skip", "scenario=retrieval")
    assert skipping.scores["case"].to_list() == ["11"] and skipping.value("recall@10") == 1
    assert len(wiki.requests) == 3


def test_fetching_is_polite_and_goes_on_where_it_stopped(run, serve):
    times = []
    faults = {
        1: Answer("Too many", 429, {"Retry-After": "0.3"}),
        2: Answer({"error": {"code": "maxlag", "info": "Waiting"}}, 200, {"Retry-After": "0.3"}),
        5: Answer("Too many", 429, {"Retry-After": "7200"}),
        6: Answer("Say who you are", 403),
    }

    def respond(request):
        times.append(time.monotonic())
        return faults.get(len(times) - 1) or article(request)

    wiki = serve(respond)
    options = [*frames([WIKI + name for name in "ABCDE"]), *fetching(wiki, 10), "scenario=retrieval"]
    assert "a wait of 120 min" in run(*options, status=3).err
    gaps = [later - earlier for earlier, later in pairwise(times)]
    assert min(gaps[1:3]) >= 0.3 and times[5] - times[3] >= 0.1
    assert "set benchmark.contact" in run(*options, status=3).err
    run(*options, "benchmark.contact=me@example.org")
    assert "".join(request.query["page"] for request in wiki.requests) == "ABBBCDDDE"
    agent = wiki.requests[-1].headers["User-Agent"]
    assert (
        agent.startswith("evalkit/") and "me@example.org" in agent and wiki.requests[0].query["maxlag"] == "5"
    )
    (stored,) = Path("outputs/store/downloads").glob("wikipedia-*")
    from_folder = run(*options, f"benchmark.articles={stored}")
    assert len(from_folder.state["dataset"]["revisions"]) == 5 and len(wiki.requests) == 9


def test_articles_from_a_folder(run):
    names = ["James_Buchanan", "AC/DC", "Apple_Inc.", "Pok%C3%A9mon", "Red_Dwarf", "Red_dwarf", "Empty"]
    options = [*frames([WIKI + name for name in names]), "benchmark.articles=wiki", "scenario=retrieval"]
    assert "is not a folder" in run(*options, status=2).err
    write("wiki/notes.md", "Question")
    assert "is named after a linked article" in run(*options, status=2).err
    write("wiki/james buchanan.html", '<script>{"wgRevisionId":55}</script>' + HTML.format("the question"))
    for name in ("AC_DC.md", "more/Apple_Inc.txt", "Poke\u0301mon.md", "Red_Dwarf.md"):
        write(f"wiki/{name}", "Question")
    write("wiki/Empty.md", "")
    ran = run(*options)
    assert ran.value("recall@10") == pytest.approx(5 / 7)
    assert ran.state["dataset"]["revisions"] == {"James Buchanan": 55}
    assert ran.report["omitted"] == {
        "notes.md": "no link names it",
        f"{WIKI}Red_dwarf": "benchmark.articles has no file for it",
        f"{WIKI}Empty": "its file is empty",
    }
    write("wiki/Red Dwarf.txt", "Another")
    assert "several files for 'Red Dwarf'" in run(*options, status=2).err


def test_a_real_article_keeps_its_infobox_and_tables():
    with bz2.open(shared("crag/dev_data.jsonl.bz2")) as lines:
        html = json.loads(lines.readline())["search_results"][4]["page_result"]  # Wikipedia's, on Office 2019
    found = article_from_html("Office", "Office", html, None)
    assert (
        "| Developer(s) | Microsoft |" in found.text and "Retrieved" in html and "Retrieved" not in found.text
    )


def test_the_download_and_a_bad_file(run, router, serve):
    frames([f"{WIKI}A"])
    hub = serve(lambda request: Path("test.tsv").read_bytes())
    options = ["+benchmark=frames", f"benchmark.url={hub.url}", "scenario=closed-book"]
    write("conf/experiment/pin.yaml", "# @package _global_\nbenchmark: {checksums: {test.tsv: 'sha256:00'}}")
    assert "not the pinned 00" in run(*options, "+experiment=pin", status=2).err
    for _ in range(2):
        assert [case["question"]["id"] for case in read_lines(run(*options).folder / "cases.jsonl")] == ["10"]
    assert [request.path for request in hub.requests] == ["/test.tsv"] * 2
    write("bad.tsv", "Prompt\tAnswer\nWhy?\tSo.\n")
    assert "row 2 is not a row of FRAMES" in run(*options, "benchmark.path=bad.tsv", status=2).err
