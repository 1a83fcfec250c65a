from re import _parser

import pytest

from evalkit.scoring.answers import abstains
from evalkit.text import refusals
from tests.support.product import read_lines, shared
from tests.support.recordings import single, versus

# The phrases were written from the first four files alone.
DEVELOPED_ON = ["claude-2_inContext_reverse", "gpt-4_closedBook", "gpt-4_singleStore", "llama2_singleStore"]
HELD_OUT = ["gpt-4-1106-preview_singleStore", "gpt-4_oracle", "gpt-4_sharedStore"]


@pytest.mark.parametrize("files", [DEVELOPED_ON, HELD_OUT], ids=["developed on", "held out"])
def test_financebench(files):
    rows = [row for name in files for row in read_lines(shared("financebench", f"{name}.jsonl"))]
    declined, others = (
        [abstains(str(row["model_answer"])) for row in rows if (row["label"] == "Refusal") == wanted]
        for wanted in (True, False)
    )
    print(f"recognised {sum(declined)} of {len(declined)}; mistook {sum(others)} of {len(others)}")
    assert sum(declined) >= 0.9 * len(declined) and sum(others) <= 0.06 * len(others)


@pytest.mark.parametrize(
    "text",
    [
        "Answer: N/A",
        "Unknown.",
        "Empty Response",
        "While the report covers ferries, it does not provide information on horses.",
        "It is unclear from the context who built it.",
        "That information could not be found.",
        "The handbook covers leave and travel. However, it says nothing about pets.",
        "If you mean the pier, I do not know.",
        "Cette information n'est pas disponible dans le contexte.",
        "Aucune information n'est disponible à ce sujet.",
        "Not specified in the document.",
        "I don’t know.",
        "**I can't answer that.** [1]",
        "Sorry, I have no information on that.",
        "Thanks for asking! Unfortunately, the handbook doesn't say.",
        "The context does not mention a sauna.",
        "That isn't covered in the provided documents.",
        "No relevant information was found.",
        "I was unable to locate the fee in the sources.",
        "I'm not able to help with that. Please call 0800 123 456.",
        "I couldn't find the fee, but you can ask the front desk.",
        "The document covers ferries from 2019. It does not mention horses.",
        "I searched the report.\n\nIt lists 12 boats and their crews by name.\n\nThe report does not mention horses.",
        "<think>It is 40.</think>I do not know.",
        '{"answer": "I do not know"}',
        "Dazu habe ich leider keine Informationen.",
        "Es tut mir leid, diese Frage kann ich anhand der Dokumente nicht beantworten.",
        "Je n'ai pas trouvé cette information.",
        "Le document ne mentionne pas le prix.",
        "Lo siento, no tengo suficiente información.",
        "Não sei.",
        "Non lo so.",
        "Dat weet ik niet.",
        "Jag vet inte.",
        "Nie wiem.",
        "Bilmiyorum.",
        "Saya tidak tahu.",
        "Tôi không biết.",
        "Я не знаю.",
        "В документе нет информации об этом.",
        "لا أعرف.",
        "मुझे नहीं पता।",
        "ไม่ทราบครับ",
        "抱歉，根据提供的文档，我无法回答这个问题。",
        "文档中没有提到价格。",
        "申し訳ありません。わかりません。",
        "잘 모르겠습니다.",
    ],
)
def test_refusals(text):
    assert abstains(text)


@pytest.mark.parametrize(
    "text",
    [
        "0, the document shows no cats",
        "0, the document does not mention any cats.",
        "40 euros, though I cannot find the date",
        "40 euros (the date is not mentioned)",
        "Paris; I don't know the street.",
        "Jane Smith wrote it. The report does not say when.",
        "The fee is 40 euros and the document does not mention a deposit.",
        "The fee is 40 euros.\n\nThe document does not mention the date.",
        "I cannot find the date, but the fee is 40 euros.",
        "The document does not list the total.\nAnswer: 12",
        "<think>I don't know.</think>Paris",
        "No, the plan does not include roaming.",
        "The data plan does not include roaming.",
        "We cannot offer refunds after 30 days.",
        "Dogs are not allowed on the ferry.",
        "There is no data cap.",
        "I'm not sure, but I think it's Paris.",
        "When the region is not specified, us-east-1 is used.",
        "Error 404 means the page could not be found.",
        "The court dismissed the case because there was not enough evidence.",
        "Although the context does not state it directly, the total is 40 euros.",
        "Support cannot answer calls on Sundays.",
        'The song is "I Don\'t Know Why".',
        "No sé la fecha, pero cuesta 40 euros.",
        "Es werden keine Informationen an Dritte weitergegeben.",
        "Aucune information n'est transmise à des tiers.",
        "如果不知道密码，请点击“忘记密码”。",
        "パスワードがわからない場合は、管理者に連絡してください。",
        "None",
        "No",
        "40 Euro, aber das Datum weiß ich nicht.",
        "40 euros, mais je ne sais pas quand.",
        "40欧元，但我不知道日期。",
        "Nein, Hunde sind nicht erlaubt.",
        "No se permiten perros.",
    ],
)
def test_answers(text):
    assert not abstains(text)


def test_each_arm_has_a_refusal_rate_that_can_be_gated(run):
    arguments = versus(["A", "I don't know.", "Je ne sais pas.", None], ["A", "A", "B", "A"])
    ran = run(*arguments, "gate.ceilings.refusal_rate=0.5", status=1)
    assert (ran.value("refusal_rate", "baseline"), ran.value("refusal_rate", "rag")) == (
        pytest.approx(2 / 3),
        0,
    )
    assert (
        "refusal_rate" in ran.out and not ran.report["checks"]["baseline: ceiling on refusal_rate"]["passed"]
    )


def test_a_check_may_keep_a_name_that_runs_now_have(run):
    check = ["benchmark.checks.refusal_rate.check=includes", "benchmark.checks.refusal_rate.value=A"]
    assert run(*single(["A"]), *check).value("refusal_rate") == 1


def test_a_service_that_answers_in_sentences_is_pointed_out(run):
    sentences = ["It is vitamin A, I think.", "Take vitamin A daily.", "Take B.", "I don't know A."]
    ran = run(*single(sentences))
    assert (ran.value(), ran.value("contains_answer")) == (0, 0.5)
    assert "benchmark.metric=contains_answer" in ran.out.partition("Scores\n")[0]
    assert run(*single(sentences), "benchmark.metric=contains_answer").report["cautions"] == []
    assert run(*single(["A", "B"])).report["cautions"] == []


def test_reasoning_that_never_ends_counts_as_truncated(run):
    arm = run(*single(["<think>Answer: A", "Hmm.\nWho can say.", "A"])).arm()
    assert (arm["truncated"], arm["unparsed"]) == (1, 1)


def without_a_cue(pattern, cues, endings):
    """Follow every spelling of a parsed pattern. Of those that hold no cue, keep the ending that may begin one."""
    for kind, argument in pattern:
        if kind is _parser.LITERAL:
            texts = [text for ending in endings if not (text := ending + chr(argument)).endswith(cues)]
            tails = ([text[start:] for start in range(len(text) + 1)] for text in texts)
            endings = {next(t for t in own if any(cue.startswith(t) for cue in cues)) for own in tails}
        elif kind is _parser.BRANCH:
            endings = set().union(*(without_a_cue(branch, cues, endings) for branch in argument[1]))
        elif kind in (_parser.MAX_REPEAT, _parser.MIN_REPEAT):
            fewest, most, repeated = argument
            once = without_a_cue(repeated, cues, endings)
            endings = once | (set() if fewest else endings) | ({""} if once and most > 1 else set())
        elif kind not in (_parser.AT, _parser.ASSERT, _parser.ASSERT_NOT):
            endings = {""} if endings else set()
    return endings


def test_no_phrase_can_be_spelled_without_one_of_its_cues():
    assert without_a_cue(_parser.parse(r"i (?:do not|never) know"), ("not",), {""})
    for group in (refusals._CONCLUSIVE, *refusals._LANGUAGES):
        cues = tuple(group._cues or {letter for letter in group.source if not letter.isascii()})
        assert not without_a_cue(_parser.parse(group.source), cues, {""}), group.source
