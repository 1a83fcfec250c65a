import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.records import Reply
from evalkit.scoring.choices import read_choice
from tests.support.product import read_lines, shared

OPTIONS = dict(
    zip(
        "ABCDEFGHIJ",
        ["Aspirin", "Bed rest", "yes", "D-dimer", *(f"Treatment {n}" for n in range(6))],
        strict=True,
    )
)


@pytest.mark.parametrize(
    ("text", "letter"),
    [
        ('```json\n{"thinking": "Option A fails", "answer_choice": "B. Bed rest"}\n```', "B"),
        ("The answer is A? No.\n\n**Final Answer:** (c)", "C"),
        (r"So $\boxed{\text{D}}$", "D"),
        ("Having weighed it all:\n**(E) Treatment 0**", "E"),
        ("Hence option (F) is the correct answer.", "F"),
        ("I", "I"),
        ("Answer: Bed rest [S1]", "B"),
        ("The answer is B because rest helps.", "B"),
        ("A patient like this needs more tests.", None),
        ("I cannot tell from the documents.", None),
        ("The answer is a matter of debate.", None),
        ("B cells make antibodies.", None),
        ("Answer: B or C", None),
        ("The answer is C, E, F.", None),
        ("Answer: K", None),
        ("Option (B) is not right.", None),
        ("A. Aspirin: thins blood\nB. Bed rest: slow", None),
        ('{"answer_choice": "None of the above"}', None),
        ("Answer: B\n\nIf it were acute, the answer would be C.", "B"),
        ("Answer: B. In children the answer is C.", "B"),
        ("The answer is B. Had it been acute, the answer is C.", "B"),
        ("The answer is B. The answer would be C if it were acute.", "B"),
        ("The answer is B. Some think that the answer is C.", "B"),
        ("B\n\nIf it were acute, the answer would be C.", "B"),
        ("Answer: B\nWait, actually the answer is C.", "C"),
        ("Answer: B\nFinal answer: C", "C"),
        ("The answer is B. For long-term therapy, the best choice is C.", "B"),
        ("The best answer is B. The second best answer is C.", "B"),
        ("The answer is B. Many students think the answer is C.", "B"),
        ("Answer: B\n\nQuestion: Which is oral?\nAnswer: C", "B"),
        ("The answer is A? No. I think the answer is C.", "C"),
        ("I would choose B.", "B"),
        ("[[B]]", "B"),
        ("不选A，选B。", "B"),
        ("A resposta correta é a letra B.", "B"),
        ("So the answer would be C.", "C"),
        ("Answer: A</think>B", "B"),
        ("<thinking>Answer: A", None),
        ("### Answer\nC\n\nA is wrong.", "C"),
        ("<answer>C</answer>", "C"),
        (r"Answer: \(C\) [1]", "C"),
        ("答案：Ｂ", "B"),
        ("正确答案是C选项。", "C"),
        ("【答案】D", "D"),
        ("答案：A、B", None),
        ("正解はBです。", "B"),
        ("정답은 B입니다.", "B"),
        ("Antwort: B", "B"),
        ("Die richtige Antwort ist C, weil Ruhe hilft.", "C"),
        ("Antwort: B oder C", None),
        ("La bonne réponse est B.", "B"),
        ("La respuesta correcta es la C.", "C"),
        ("Правильный ответ — D.", "D"),
        ("Đáp án: B", "B"),
    ],
)
def test_forms(text, letter):
    assert read_choice(Reply(text), OPTIONS) == letter


@given(st.text(alphabet='ABZ answer:is()*.\n"{}', max_size=80))
def test_only_a_listed_letter_is_ever_read(text):
    assert read_choice(Reply(text), OPTIONS) in {None, *OPTIONS}


def recorded():
    for row in read_lines(shared("mcq-replies/medxpertqa-text.mistral-small-3.2.jsonl")):
        options = {option["letter"]: option["content"] for option in row["options"]}
        yield row["response"], options, next(iter(row["prediction"]), None)
    for path in sorted(shared("mcq-replies").glob("mmlu-pro*.json")):
        for row in json.loads(path.read_bytes()):
            yield (
                row.get("model_outputs") or row.get("generated_text") or "",
                dict(zip("ABCDEFGHIJ", row["options"], strict=False)),
                row["pred"],
            )


def test_agreement_with_recorded_letters():
    """Every reply with a recorded letter counts as stating an answer, even where that letter was a guess."""
    agree = [read_choice(Reply(text), options) == letter for text, options, letter in recorded() if letter]
    print(sum(agree), len(agree))
    assert len(agree) > 1800 and sum(agree) / len(agree) >= 0.97
