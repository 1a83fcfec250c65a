import csv
import json
import re
import shlex
import shutil
from collections import Counter
from pathlib import Path

import openpyxl
import pytest

import evalkit
from evalkit.generation.coverage import quotas
from evalkit.generation.excerpts import Excerpt, Library
from evalkit.generation.filters import agrees, with_verified_quotes
from evalkit.generation.records import Draft, Dropped, Task
from evalkit.text.quotes import letters
from tests.support.product import DEMO, ROOT, read_lines, shared, write, write_lines
from tests.support.router import completion, text_of

TOWNS = ["Alta", "Bergen", "Cork", "Dover", "Evora", "Faro", "Genoa", "Hull"]
CRAFTS = ["baker", "cooper", "draper", "farrier", "glazier", "hatter", "joiner", "mason"]
FACT = re.compile(r"The (\w+) of (\w+) pays (\d+) crowns a year to the guild\.")
FACTS = "generate.kinds=fact"


def documents(count=4):
    """Towns with eight facts each, one to an excerpt."""
    for number, town in enumerate(TOWNS[:count], 1):
        filler = "The rolls of {} list every {} who has served an apprenticeship, and the clerk keeps them under lock."
        paragraphs = (
            f"The {craft} of {town} pays {100 * number + n} crowns a year to the guild. {filler.format(town, craft)}"
            for n, craft in enumerate(CRAFTS)
        )
        write(f"docs/{town}.md", "\n\n".join(paragraphs))
    return ["generate.excerpt_chars=200", "run.retry.backoff_s=0.002"]


def is_writing(body):
    return "\nWrite " in text_of(body)


def honest(body):
    """A model that writes good questions, reads well, and knows nothing."""
    text = text_of(body)
    facts = list(FACT.finditer(text))
    if not is_writing(body):
        return facts[0][3] if facts and "born" not in text else "Not answerable"
    craft, town, fee = facts[0].groups()
    if "does not give" in text:
        return f"Question: When was the oldest {craft} in {town} born?"
    quotes = "".join(f"\nQuote: {fact[0]}" for fact in facts)
    return f"Question: What dues does a {craft} owe in {town}?\nAnswer: {fee}{quotes}"


@pytest.fixture
def generate(cli):
    def call(*arguments, out="gold.jsonl", status=0):
        before = set(Path("outputs/generate").glob("*"))
        ran = cli("generate", "docs", out, *arguments, status=status)
        ran.folder = next(iter(set(Path("outputs/generate").glob("*")) - before), None)
        ran.found = ran.folder and (ran.folder / "generation.json").exists() and ran._json("generation.json")
        return ran

    return call


def test_the_manuals_first_two_commands_work_with_no_key_on_a_mixed_folder(cli):
    page = (ROOT / "docs/documents.md").read_text(encoding="utf-8")
    first, second = re.findall(r"^evalkit .*", page, re.MULTILINE)[:2]
    Path("documents").mkdir()
    for path in [*shared("office").iterdir(), DEMO / "ferry-report.pdf"]:
        shutil.copyfile(path, Path("documents", path.name))
    write("documents/teas.csv", "tea;origin;price\nSencha;Japan;4,50\nAssam;India;3,20\n")
    assert cli(*shlex.split(first)[1:], status=0).out.endswith(f"To run it:\n{second}\n")
    header, *rows = openpyxl.load_workbook("golden.xlsx").active.values
    assert header == ("id", "question", "answer", "evidence", "documents", "pages", "kind", "written_by")
    assert len(rows) == 50 and {Path(row[4]).suffix for row in rows} >= {
        ".docx",
        ".pptx",
        ".xlsx",
        ".html",
        ".csv",
        ".pdf",
    }
    ran = cli(*shlex.split(second)[1:], "hydra.run.dir=r", folder="r", status=0)
    assert any("50 of the sheet's 50 questions are model-written" in text for text in ran.report["cautions"])
    assert ran.value("evidence_recall") > 0.9 and ran.value() > 0.3 and "in no document" not in ran.out


@pytest.mark.parametrize("language", ["de", "hi", "ru", "th", "zh"])
def test_gaps_in_any_language(generate, language):
    articles = json.loads(shared(f"xquad/xquad.{language}.json").read_text(encoding="utf-8"))["data"][:5]
    for number, article in enumerate(articles):
        write(f"docs/{number}.txt", "\n\n".join(p["context"] for p in article["paragraphs"]))
    ran, rows = generate("--n", 10, "model=extractive"), read_lines("gold.jsonl")
    assert len(rows) == 10 and len({row["documents"][0] for row in rows}) == 5
    for row in rows:
        assert letters(row["evidence"][0]) in letters(
            Path("docs", row["documents"][0]).read_text(encoding="utf-8")
        )
        assert letters(row["question"].replace("____", "".join(row["answer"]))) == letters(row["evidence"][0])
    assert (f"system.language={language}" in ran.out) == (language in ("de", "hi", "ru"))


def test_gaps_use_every_row_of_a_small_table(generate):
    write("docs/fees.csv", "craft,fee\n" + "".join(f"{craft},{100 + n}\n" for n, craft in enumerate(CRAFTS)))
    ran = generate("--n", 10, "model=extractive")
    assert [(row["question"], row["answer"]) for row in read_lines("gold.jsonl")][::7] == [
        ("craft: baker; fee: ____", "100"),
        ("craft: mason; fee: ____", "107"),
    ]
    assert ran.found["missing"] == 2 and "the documents have no more to give" in ran.out


def test_a_chosen_mix_covers_the_documents_evenly(generate, router):
    router.reply = honest
    mix = "generate.kinds={fact:2,two_passages:1,unanswerable:1}"
    ran = generate(
        "--n", 16, *documents(), mix, "generate.audience=guild clerks", "generate.examples=[whats the fee]"
    )
    rows, history = (
        read_lines("gold.jsonl"),
        json.loads(Path("gold.jsonl.history").read_text(encoding="utf-8")),
    )
    assert Counter(row["kind"] for row in rows) == {"fact": 8, "two_passages": 4, "unanswerable": 4}
    assert set(Counter(row["source"] for row in history["rows"].values()).values()) == {4}
    for row in rows:
        assert len(row["evidence"]) == {"fact": 1, "two_passages": 2, "unanswerable": 0}[row["kind"]]
        assert (row["answer"] == "Not answerable") == (row["kind"] == "unanswerable")
    assert all(
        "guild clerks" in text_of(body) and "whats the fee" in text_of(body)
        for body in filter(is_writing, router.chats)
    )
    assert ran.found["copied_words"] == pytest.approx(2 / 4) and ran.found["spent_usd"] == pytest.approx(
        0.001 * len(router.chats)
    )


def test_each_kind_of_bad_question_is_dropped_and_counted(generate, router):
    faults = {
        "the reply is not in the form asked for": lambda good: "Sure!",
        "a quote is not in the document": lambda good: good.replace("a year", "a month"),
        "it points at 'the passage'": lambda good: good.replace(
            "What dues", "According to the passage, what dues"
        ),
        "it contains its answer": lambda good: re.sub(r"\?\nAnswer: (\d+)", r", \1?\nAnswer: \1", good),
        "the quote does not answer it": lambda good: re.sub(r"Answer: \d+", "Answer: 7", good),
        "the model answers it with no documents": lambda good: re.sub(
            r"Question: .*\nAnswer: \d+", "Question: Who is paid?\nAnswer: the guild", good
        ),
        "it is nearly the same as another": lambda good: re.sub(
            r"Question: .*", written[0].splitlines()[0].upper(), good
        ),
    }
    waiting, written = [lambda good: good, *faults.values()], []

    def reply(body):
        if not is_writing(body):
            return "The guild." if "Who is paid" in text_of(body) else honest(body)
        written.append(waiting.pop(0)(honest(body)) if waiting else honest(body))
        return written[-1]

    router.reply = reply
    ran = generate("--n", 8, *documents(), FACTS, "run.concurrency=1")
    assert ran.found["dropped"] == dict.fromkeys(faults, 1) and (
        ran.found["tried"],
        ran.found["questions"],
    ) == (15, 8)
    assert all(reason in ran.out for reason in faults)


@pytest.mark.parametrize(
    ("language", "text", "answer", "is_kept"),
    [
        ("en", "It consisted of 402 people.", "Port Phillip", False),
        ("en", "It has 1,402 settlers.", "1402 people", True),
        ("de", "Die Frist endet am Monatsende.", "Ende", True),
        ("de", "Das Fristende ist im Mai.", "Frist", True),
        ("ru", "Он родился в Москве.", "Москва", True),
        ("ru", "Он родился в Киеве.", "Москва", False),
        ("en", "The band is called The Who.", "The Who", True),
        ("zh", "黑豹队的防守只丢了308分。", "黑豹队", True),
    ],
)
def test_a_facts_quote_has_a_word_of_its_answer(language, text, answer, is_kept):
    draft = Draft("Which?", answer, (text,))
    found = with_verified_quotes(draft, Task("fact", (Excerpt("a.md", None, text),)), language)
    assert found == (draft if is_kept else Dropped.NOT_SUPPORTED)


@pytest.mark.parametrize("middle", ["Convention No. 129", "what George W. Bush", "a line that a PDF\nbroke"])
def test_an_excerpt_ends_with_a_whole_sentence(middle):
    first = "Child labour is common, and most of those who work are on small farms."
    second = f"They signed {middle} and all that goes with it in the same year."
    library = Library({"a.md": [(None, f"{first} {second}")]}, 120)
    assert [excerpt.text for excerpt in library.excerpts] == [first, second]


def test_it_says_why_it_falls_short(generate, router):
    router.reply = lambda body: honest(body) if is_writing(body) else "In 1650."
    ran = generate("--n", 3, *documents(), "generate.kinds=unanswerable", status=2)
    assert (
        ran.found["dropped"] == {"it is 'unanswerable', and retrieval answers it": 12}
        and not Path("gold.jsonl").exists()
    )
    assert "3 short of --n: its tries are used up" in ran.out
    assert "too few tables" in generate("--n", 3, "generate.kinds=table", status=2).out


def test_questions_stay_in_the_documents_language(generate, router):
    sentence = (
        "Die Kündigungsfrist für alle Wohnungen der Genossenschaft beträgt neunzig Tage zum Monatsende."
    )
    write("docs/a.md", sentence)
    asked = [
        "What is the notice period for the flats of the cooperative?",
        "Wie lang ist die Kündigungsfrist?",
    ]
    router.reply = lambda body: (
        json.dumps({"question": asked.pop(0), "answer": "neunzig Tage"})
        if is_writing(body)
        else "Neunzig Tage."
        if sentence in text_of(body)
        else "Drei Monate."
    )
    ran = generate("--n", 1, FACTS)
    assert ran.found["dropped"] == {"it is not in the document's language": 1} and "ISO 639-1: de" in text_of(
        router.chats[0]
    )
    assert read_lines("gold.jsonl")[0]["evidence"] == [sentence]


def test_plan_budget_resume_and_reuse(generate, cli, router):
    router.reply = lambda body: completion(honest(body), cost=0.004)
    settings = ["--n", 12, *documents(), FACTS, "model.max_tokens=100"]
    plan = generate(*settings, "--plan")
    assert re.search(r"writing +12 .*\nchecking +24 ", plan.out) and "up to 48 tries" in plan.out
    assert not router.chats and not plan.folder
    stopped = generate(*settings, "run.budget_usd=0.07", "run.concurrency=2", status=3)
    assert (
        0 < len(read_lines("gold.jsonl")) < 12
        and 0.004 * len(router.chats) <= 0.07
        and "evalkit resume" in stopped.err
    )
    cli("resume", stopped.folder, status=3)
    cli("resume", stopped.folder, "run.budget_usd=1", status=0)
    assert len(read_lines("gold.jsonl")) == 12 and len(router.chats) == len(set(map(str, router.chats))) == 36
    generate(*settings, out="again.jsonl")
    assert len(router.chats) == 36
    assert {row["question"] for row in read_lines("again.jsonl")} == {
        row["question"] for row in read_lines("gold.jsonl")
    }


def test_an_outage_uses_up_no_tries(generate, cli, router):
    router.reply = lambda body: completion("")
    ran = generate("--n", 4, *documents(), FACTS, status=3)
    router.reply = honest
    cli("resume", ran.folder, status=0)
    assert (ran._json("generation.json")["tried"], len(read_lines("gold.jsonl"))) == (4, 4)


def test_batches(generate, provider):
    server = provider("openai")
    server.reply = lambda asked: honest({"messages": [{"content": asked.text}]})
    model = ["model=direct/openai", "model.name=gpt-5.4-mini", "run.batch=true"]
    ran = generate("--n", 6, *documents(), FACTS, *model)
    calls = read_lines(ran.folder / "calls.jsonl")
    assert len(calls) == 18 and all(call["reply"]["batched"] for call in calls) and len(server.batches) == 3


def test_running_again_keeps_edits_and_deletions(generate, router):
    router.reply = honest
    settings = [*documents(), FACTS]
    generate("--n", 8, *settings)
    deleted, edited, stale, mistyped, *others = read_lines("gold.jsonl")
    edited |= {"question": "My own words?", "checked": "yes"}
    mistyped |= {"evidence": ["A quote that was typed wrongly."]}
    own = {"id": "mine", "question": "Why?", "answer": "So."}
    write_lines("gold.jsonl", [edited, stale, mistyped, *others, own])
    before, calls = Path("gold.jsonl").read_bytes(), len(router.chats)
    assert generate(*settings).found["deleted"] == [deleted["id"]]
    assert (Path("gold.jsonl").read_bytes(), len(router.chats)) == (before, calls)

    source = Path("docs", stale["documents"][0])
    write(source, source.read_text(encoding="utf-8").replace(f"pays {stale['answer']}", "pays 999"))
    Path("docs", edited["documents"][0]).rename("docs/renamed.md")
    ran, rows = generate(*settings), {row["id"]: row for row in read_lines("gold.jsonl")}
    assert (ran.found["replaced"], ran.found["added"], len(rows)) == ([stale["id"]], 1, 8)
    assert rows[edited["id"]] == edited | {"documents": ["renamed.md"]} and rows["mine"] == own
    assert rows[mistyped["id"]] == mistyped and mistyped["id"] in ran.out
    assert next(ran.folder.glob("before-*")).read_bytes() == before
    generate("--n", 32, *settings)
    assert deleted["question"] not in Path("gold.jsonl").read_text(encoding="utf-8")


@pytest.mark.parametrize("now", ["15", "-1.5"])
def test_a_changed_number_replaces_its_row_and_a_renamed_row_stays(generate, now):
    write("docs/fee.md", "The yearly fee of the guild is 1.5 percent of sales.")
    write("docs/term.md", "An apprentice serves the master for 7 whole years.")
    generate("--n", 2, "model=extractive")
    write_lines("gold.jsonl", [row | {"id": f"mine-{row['id']}"} for row in read_lines("gold.jsonl")])
    write("docs/fee.md", f"The yearly fee of the guild is {now} percent of sales.")
    found = generate("model=extractive").found
    assert (len(found["replaced"]), found["deleted"], found["questions"]) == (1, [], 2)
    assert f"is {now} percent" in read_lines("gold.jsonl")[-1]["evidence"][0]


@pytest.mark.parametrize(
    ("reply", "answer", "expected"),
    [
        ("It is 1,200 acres.", "1200-acre", True),
        ("Rhazes", "Muhammad al-Razi (Rhazes)", True),
        ("not allowed", "allowed", False),
        ("-5", "5", False),
        ("5 million", "5", False),
        ("the estate", "the estate's chapel", False),
    ],
)
def test_when_the_checker_agrees(reply, answer, expected):
    assert agrees(reply, Draft("What of the estate?", answer)) == expected


def test_a_sheet_that_is_edited_meanwhile_is_not_overwritten(generate, router):
    router.reply = lambda body: write("gold.jsonl", '{"id": "mine"}\n') and honest(body)
    assert "edited meanwhile" in generate("--n", 1, *documents(), FACTS, status=3).err
    assert read_lines("gold.jsonl") == [{"id": "mine"}]


@pytest.mark.parametrize("out", ["gold.csv", "gold.xlsx"])
def test_text_stays_text_and_reads_back(generate, run, router, out):
    sentence = "The balance of the guild's account is -5 | 7 crowns."
    write("docs/a, b.md", sentence)
    router.reply = lambda body: (
        f"Question: =SUM(A1) what is the balance?\nAnswer: -5 | 7\nQuote: {sentence}"
        if is_writing(body)
        else "-5 | 7"
        if "[Text]" in text_of(body)
        else "No idea."
    )
    generate("--n", 1, FACTS, out=out)
    if out.endswith("csv"):
        with Path(out).open(encoding="utf-8-sig") as file:
            assert not any(cell.startswith(("=", "-")) for row in csv.reader(file) for cell in row)
    else:
        assert {cell.data_type for cell in openpyxl.load_workbook(out).active[2] if cell.value} == {"s"}
    assert generate(FACTS, out=out).found["added"] == 0
    ran = run("+benchmark=table", f"benchmark.path={out}", "benchmark.documents=docs", "model=extractive")
    (case,) = read_lines(ran.folder / "cases.jsonl")
    assert case["question"]["text"] == "=SUM(A1) what is the balance?"
    assert case["gold"] == {"answers": ["-5 | 7"], "documents": {"a, b.md": 1}, "quotes": [sentence]}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["docs", "gold.docx"], "ends in one of"),
        (["nowhere", "gold.csv"], "does not exist"),
        (["docs", "theirs.csv", "model=extractive"], "is not overwritten"),
        (["docs", "gold.csv"], "model=extractive"),
        (["docs", "gold.csv", "generate.kinds=facts"], "two_passages"),
        (["docs", "gold.csv", "generate.audiance=x"], "Did you mean 'audience'"),
        (["docs", "gold.csv", "model=extractive", "generate.kinds=unanswerable"], "Choose a language model"),
        (["docs", "gold.csv", "system.top_k=3"], "does not use system"),
    ],
)
def test_bad_input(cli, arguments, said):
    documents()
    write("theirs.csv", "question,answer\nWhy?,So\n")
    assert said in cli("generate", *arguments, status=2).err
    assert not list(Path().glob("gold*")) and not list(Path("outputs/generate").glob("*"))


def test_from_python():
    documents()
    assert evalkit.generate("docs", "gold.csv", 3, ["model=extractive"])["questions"] == 3


def test_quotas_add_up_and_never_fall():
    mix = {"fact": 0.55, "table": 0.15, "two_passages": 0.2, "unanswerable": 0.1}
    assert quotas(20, mix) == {"fact": 11, "table": 3, "two_passages": 4, "unanswerable": 2}
    assert all(Counter(quotas(n + 1, mix)) >= Counter(quotas(n, mix)) for n in range(60))


def test_the_stand_in_labels_and_answers_its_questions_on_tables(run, cli):
    stock = "| Part | Shelf | Count |\n|---|---|---|\n" + "".join(
        f"| bolt M{n} | S{n} | {n}1 |\n" for n in range(8)
    )
    prices = "| Size | Price |\n|---|---|\n| small | $12 |\n| large | $19 |\n"
    write("docs/stock.md", f"{stock}\n{prices}")
    write("docs/hours.md", "The hardware store opens its doors at 7 on weekdays.")
    cli("generate", "docs", "golden.jsonl", "--n", 8, "model=extractive", status=0)
    rows = read_lines("golden.jsonl")
    assert [row["kind"] for row in rows] == [
        "table" if "|" in str(row["evidence"]) else "fact" for row in rows
    ]
    assert {row["kind"] for row in rows} == {"fact", "table"}
    table = ["+benchmark=table", "benchmark.path=golden.jsonl", "benchmark.documents=docs"]
    assert run(*table, "model=extractive").value() == 1
