"""One reading of a reply: reasoning, marks, typography and numbers."""

from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.records import Case, Gold, Passage, Question, Reply
from evalkit.scoring import ExactMatch, SquadRules
from evalkit.scoring.answers import read_reply, stated_answer
from evalkit.scoring.exact import ContainsAnswer
from evalkit.systems.citing import cited_passages
from evalkit.text.matching import canonical, contains, normalise
from evalkit.text.reasoning import without_reasoning
from tests.support.product import read_lines, shared


def scored(gold, text, scorer=ExactMatch):
    return scorer().score(Case(Question("q", "?"), Gold((gold,))), Reply(text))


DATE_FORMATS = ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %B %Y", "%b %d, %Y", "%d-%b-%y"]
REASONING = [
    "<think>Answer: oak</think>",
    "It may be oak.\nAnswer: oak\n</think>\n\n",
    "<thinking>\nAnswer: oak\n</thinking>\n",
    "<THINK>oak</THINK>",
    "[THINK]Answer: oak[/THINK]",
    "oak?[/THINK]",
    "<reasoning>Answer: oak</reasoning>",
    "<think>a</think><think>Answer: oak</think>",
    "<think>a</think>Answer: oak</think>",
    "<think><think>oak</think>oak</think>",
    "◁think▷Answer: oak◁/think▷",
    "<seed:think>Answer: oak</seed:think>",
    "<|begin_of_thought|>Answer: oak<|end_of_thought|><|begin_of_solution|>",
    "<|channel|>analysis<|message|>Answer: oak<|end|><|start|>assistant<|channel|>final<|message|>",
    "Thinking...\nAnswer: oak\n...done thinking.\n\n",
    "analysisIt may be oak.assistantfinal",
]


@pytest.mark.parametrize("reasoning", REASONING)
def test_reasoning_is_never_the_answer(reasoning):
    assert without_reasoning(f"{reasoning}lime") == "lime"
    assert (
        scored("lime", f"{reasoning}lime")["accuracy"].value,
        scored("oak", f"{reasoning}lime")["accuracy"].value,
    ) == (1, 0)


@pytest.mark.parametrize(
    "text", ["<think>So:\nAnswer: oak\nBut", "[THINK]oak", "<thinking>oak", "oak\n</think>"]
)
def test_a_reply_that_is_all_reasoning_has_no_answer(text):
    assert scored("oak", text)["accuracy"].unparsed


@pytest.mark.parametrize(
    ("gold", "text"),
    [
        ("2875", "2875 [1][2]"),
        ("2875", "2875[1], [2]."),
        ("green", "green [1, 3]"),
        ("green", "green [1-3]"),
        ("green", "green [file.pdf#page=2]"),
        ("green", "green [Annual report 2023.pdf, p. 4]."),
        ("green", "green【S1】"),
        ("green", "green【4:0†source】"),
        ("green", "green [S1-S3]"),
        ("green", "green. [doc1][doc2]"),
        ("green", "green [^1]"),
        ("green", "green [[1]](https://example.org/a)"),
        ("green", "green [citation:12]"),
        ("green", "green (Source: permits.pdf)"),
        ("green", "green ([a.pdf](https://example.org/a.pdf))"),
        ("green", r"green \[1\]"),
        ("green", "green %[1]%"),
        ("green", "green[^1]\n\n[^1]: a.pdf"),
        ("green", "[cite_start]green [cite: 12]"),
        ("green", "green [ID:0] [Data: Entities (3, 4)]"),
        ("green", "green<sup>1</sup>"),
        ("green", "[green](https://example.org/Green_(colour))"),
        ("green", "green</s>"),
        ("green", "I looked.\n<answer>green"),
        ("green", "{'answer': 'green'}"),
        ("green", '{"answer": ["green"],}'),
        ("green", "Answer: green\n\nQuestion: And the other?\nAnswer: red"),
        ("a <think> tag", "a <think> tag"),
        ("$1200", "$1,200.00"),
        ("25%", "25 %"),
        ("0.5", ".5"),
        ("18250", r"\boxed{18,\!250}"),
        ("green", "[1] green"),
        ("green", "Answer: [S2] green"),
        ("green", "green [1]\n\nSources:\n[1] permits.pdf\n[2] fees.pdf"),
        ("green", "**green** [1]"),
        ("green", "***green***"),
        ("green", "__green__"),
        ("green", "[green](https://example.org)"),
        ("green", "<p><b>green</b></p>"),
        ("green", "> green"),
        ("green", "**Answer**: green"),
        ("green", "**Answer:**green"),
        ("green", "**Answer: green**"),
        ("green", "Answer:*green*"),
        ("green", "I looked.\n\n### Answer\ngreen\n\n### Why\nIt says so."),
        ("green", "I looked.\r\n\r\n**Final Answer**\r\n\r\ngreen\r\n"),
        ("green", "I looked.\n<answer>green</answer>\nI hope that helps."),
        ("green", "<answer>\n**green**\n</answer>"),
        ("green", "```\ngreen\n```"),
        ("green", "Answer:\n```text\ngreen\n```"),
        ("green", '```json\n{"why": "It says. Answer: red", "Answer": "green [1]"}\n```'),
        ("green", "The answer is green.\nIf it were winter, the answer is red."),
        ("green", "Es steht im Text. Antwort: green"),
        ("green", "Réponse\u00a0: green"),
        ("green", "【答案】green"),
        ("green", "\ufeff\u200egre\u00aden\u2060"),
        ("green", "“green”."),
        ("green", "«green»"),
        ("green", "Answer: green։"),
        ("green", "green።"),
        ("3.56", r"\(3.56\)"),
        ("3.56", r"Answer: \( 3.56 \)"),
        ("54", r"So it is $\boxed{54}$."),
        ("54", "Final answer:\n\\[\n\\boxed{54}\n\\]"),
        ("54", r"The final answer is $\boxed{\text{54}}$"),
        ("54", "$$54$$"),
        ("1/2", r"$\boxed{\frac{1}{2}}$"),
        ("12%", r"\boxed{12\%}"),
        ("18250", r"$18{,}250$"),
        ("5 mg", r"\(5\,\text{mg}\)"),
        ("R&D", "R&amp;D"),
        ("a_b", r"a\_b"),
        ('say "hi"', r'{"answer": "say \"hi\""}'),
        ("café", r'"caf\u00e9"'),
        ("café", r'{"answer": "caf\u00e9", "why": "It is cut o'),
        ("1.10", '{"answer": 1.10}'),
        ("1990-1995", "1990–1995"),
        ("-5", "−5"),
        ("18250", "18 250"),
        ("18250", "18\u202f250"),
        ("18250", "18'250"),
        ("120000", "1,20,000"),
        ("1204000", "1.204.000"),
        ("1,234.56", "1.234,56"),
        ("$18250", "$18,250"),
        ("14", "१४"),
        ("18250.0", "18,250"),
        ("1.825E+04", "18250"),
        ("(1,234.5)", "-1234.5"),
        ("15/03/2024", "2024-03-15"),
        ("2024-03-15", "March 15th, 2024."),
        ("15-Mar-24", "15. März 2024"),
        ("3.4.2024", "2024年4月3日"),
        ("03/04/2024", "3/4/2024"),
        ("45366", "15 March 2024"),
        # Brackets, stars and dollars that are content.
        ("[1]", "Answer: [1]"),
        ("[1, 3]", "Answer: [1, 3] [2]"),
        ("[0, 1]", "The answer is [0, 1]."),
        ("[1, 3]", "<answer>[1, 3]</answer>"),
        ("[1,3]", '{"answer": [1, 3]}'),
        ("x[1]", "Answer: x[1] [2]"),
        ("[[1, 2], [3, 4]]", "Answer: [[1, 2], [3, 4]]"),
        ("$5 to $10", "Answer: $5 to $10"),
        ("2*3*4", "Answer: 2*3*4"),
        ("SELECT * FROM t", "Answer: `SELECT * FROM t`"),
        ("__init__", "Answer: __init__"),
        ("*.txt", "Answer: *.txt"),
        ("<think>", "Answer: `<think>`"),
        ("> 5", "Answer: > 5"),
        ("U.S.", "Answer: U.S."),
        ("!", "!"),
    ],
)
def test_marks_are_not_content(gold, text):
    assert scored(gold, text)["accuracy"].value == 1


@pytest.mark.parametrize(
    ("gold", "text"),
    [
        ("7", "007"),
        ("2", "2.000"),
        ("03/04/2024", "04/03/2024"),
        ("3.4.2024", "2024-03-04"),
        ("2024-03-15", "15 March 2023"),
        ("2024-03-15", "45366"),
        ("31/02/2024", "30/02/2024"),
        ("1.1", "1.10"),
        ("1250", "1.250"),
        ("15", "1,5"),
        ("5", "-5"),
        ("102", "10²"),
        ("234", "2*3*4"),
        ("23", "2**3"),
        ("init", "__init__"),
        ("x[1]", "x[2]"),
        ("sum()", "sum([1, 2])"),
        ("[1, 3]", "Answer: [1, 4]"),
        ("1", "green [1]"),
        ("C", "C#"),
        ("5", "> 5"),
        ("resume", "résumé"),
        ("green", "green?"),
    ],
)
def test_what_differs_still_differs(gold, text):
    assert scored(gold, text)["accuracy"].value == 0


@pytest.mark.parametrize(
    "text",
    [
        'Answer:\n```json\n[\n  "a",\n  "b"\n]\n```',
        "Answer:\n```\n- a\n- b\n```",
        "```\na\nb\n```",
        "- a\n- **b** [1]",
    ],
)
def test_a_list_is_read_whole(text):
    assert "".join(stated_answer(Reply(text)).replace('"', "'").split()) == "['a','b']"


@pytest.mark.parametrize(
    ("text", "phrase", "found"),
    [
        ("It is 2,500 euros", "500", False),
        ("It is 2 500 euros", "500", False),
        ("It is 2.500 Euro", "500", False),
        ("It is 2,500 euros", "2500", True),
        ("It is 2500 euros", "2,500", True),
        ("Add 0.5 g", "5 g", False),
        ("Add .5 g", "5 g", False),
        ("Add 0,5 g", "5 g", False),
        ("Add 5g.", "5 g", True),
        ("Add 5 grams", "5 g", False),
        ("It is 40.5", "40", False),
        ("It is 40.", "40", True),
        ("It costs $500.00.", "500", True),
        ("It costs $500.05.", "500", False),
        ("Sizes 10,20,30", "20", True),
        ("May 5,2024", "2024", True),
        ("Pi is 3,14159", "3", False),
        ("It is 40, or so", "40", True),
        ("It is -5", "5", False),
        ("It is 3-5", "5", True),
        ("At 9:30", "30", False),
        ("On 15.03.2024", "2024", True),
        ("Agent 007", "7", False),
        ("共14，200元", "14", True),
        ("14일입니다", "14", True),
        ("114일입니다", "14", False),
        ("بصيغةPDF", "PDF", True),
        ("दालें", "दाल", False),
        ("यह दिल्ली है", "दिल्ली", True),
        ("A secure lock", "cure", False),
        ("Vitamin D", "vitamin C", False),
    ],
)
def test_words_and_numbers_are_whole(text, phrase, found):
    assert contains(normalise(text), normalise(phrase)) == found


@given(st.integers(0, 10**12), st.sampled_from([",", " ", "\u00a0", "\u202f", "'"]))
def test_grouping_never_changes_a_number(number, separator):
    assert canonical(f"{number:,}".replace(",", separator)) == str(number)


@given(st.integers(0, 10**7), st.integers(0, 10**7))
def test_a_number_is_found_only_in_itself(given_number, wanted):
    assert contains(normalise(f"It is {given_number:,} euros."), str(wanted)) == (given_number == wanted)


@given(st.dates(date(1950, 1, 1), date(2029, 12, 31)), st.integers(0, 1), st.sampled_from(DATE_FORMATS))
def test_a_date_is_its_day_in_any_spelling(day, days_off, spelling):
    reply = f"It is {day + timedelta(days_off):{spelling}}, they say."
    assert scored(str(day), reply, ContainsAnswer)["contains_answer"].value == 1 - days_off


PIECES = [
    "<think>",
    "</think>",
    "Answer:",
    "\n",
    "```",
    "[1]",
    "[",
    "]",
    "{",
    '"answer":',
    '"',
    "$",
    "*",
    "_",
    "\\",
]
PIECES += [
    "\\boxed{",
    "}",
    "\\ud83d",
    "\\u0000",
    "\x001\x00",
    "<answer>",
    "</answer>",
    " ",
    "a",
    "1",
    ",",
    "。",
    "- ",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | st.text(), st.booleans())
def test_any_reply_can_be_read_and_saved(text, truncated):
    reading = read_reply(Reply(text, truncated=truncated))
    assert reading.answer is None or (reading.answer.encode() and reading.answer == reading.answer.lstrip())


@given(st.text(st.characters(categories=["L", "Nd"]), min_size=1, max_size=12), st.sampled_from(REASONING))
def test_an_answer_survives_its_wrapping(word, reasoning):
    assert scored(word, f"{reasoning}**Answer:** *{word}* [1][2].")["accuracy"].value == 1


def test_a_long_list_of_sources_that_does_not_end_the_reply():
    links = "".join(f"\nhttps://example.org/{n}.pdf" for n in range(60))
    assert stated_answer(Reply(f"green\nSources:{links}\nOr perhaps red")) is None


def test_real_replies_are_read_the_same_behind_reasoning_and_before_citations():
    replies = [
        row["raw_text"] for row in read_lines(shared("recorded-run/raw_post_retry.jsonl")) if row["raw_text"]
    ]
    replies = [text for text in replies if not text.endswith(":")]  # there, "[1]" would be the answer
    stated = [(text, answer) for text in replies if (answer := stated_answer(Reply(text)))]
    assert len(stated) > 900
    changed = [
        text
        for text, answer in stated
        if stated_answer(Reply(f"Answer: no\n</think>{text} [1][2]")) != answer
    ]
    assert changed == []


@pytest.mark.parametrize(
    ("text", "cited"),
    [
        ("x [S1][S3]", "ac"),
        ("x 【S2】", "b"),
        ("x [S1-S3]", "abc"),
        ("x [S1–3]", "abc"),
        ("x [S1, S3]", "ac"),
        ("x [1, 3]", "ac"),
        ("x [S2: b.pdf, page 3]", "b"),
        ("x [S1, p. 3]", "a"),
        ("x [b.pdf#page=2]", "b"),
        ("<think>[S1] is no use</think>x [S2]", "b"),
        ("Answer: [1, 3]", ""),
        ("x [S9]", "S"),
    ],
)
def test_citations(text, cited):
    passages = [Passage(f"{name}.pdf", page=page) for page, name in enumerate("abc", 1)]
    assert "".join(passage.document[0] for passage in cited_passages(text, passages)) == cited


@pytest.mark.parametrize(
    ("gold", "text", "f1"),
    [
        ("北京大学", "北京大学。", 1),
        ("北京大学", "北京", 2 / 3),
        ("308分", "308", 2 / 3),
        ("กรุงเทพ", "กรุงเทพมหานคร", 2 / 3),  # six letters with their marks, of twelve
        ("दिल्ली", "नई दिल्ली।", 2 / 3),
        ("Miller's Path", "the Miller’s Path", 1),
        ("北京", "上海", 0),
    ],
)
def test_token_f1_in_any_script(gold, text, f1):
    assert scored(gold, text, SquadRules)["f1"].value == pytest.approx(f1)
