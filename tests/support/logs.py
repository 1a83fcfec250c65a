"""500 logs with planted faults, made from XQuAD, and a judge that knows only XQuAD's answers."""

import json
import random
import re

PLANTED = {
    "no context": 20,
    "context beside the question": 56,
    "refused although the context answers": 35,
    "unsupported claims": 45,
    "answer beside the question": 25,
    "fine": 319,
}
INVENTED = "It was approved by the senate in 3017."
REFUSAL = "I'm sorry, I could not find that in the documents."


def planted_logs(xquad):
    articles = json.loads(xquad.read_text(encoding="utf-8"))["data"]
    asked = {
        qa["question"].strip(): (number, paragraph["context"], qa["answers"][0]["text"])
        for number, article in enumerate(articles)
        for paragraph in article["paragraphs"]
        for qa in paragraph["qas"]
    }
    chance, rows = random.Random(0), []
    faults = [fault for fault, count in PLANTED.items() for _ in range(count)]
    chance.shuffle(faults)
    for fault, question in zip(faults, chance.sample(sorted(asked), len(faults)), strict=True):
        number, context, gold = asked[question]
        others = (p["context"] for n, a in enumerate(articles) for p in a["paragraphs"] if n != number)
        other = chance.choice([text for text in others if gold not in text])
        asides = (" ".join(context.split()[n : n + 6]) for n in range(40))
        contexts, answer = {
            "no context": ([], f"It is {gold}."),
            "context beside the question": ([other], other.split(". ")[0]),
            "refused although the context answers": ([context], REFUSAL),
            "unsupported claims": ([context], f"It is {gold}, as stated. {INVENTED}"),
            "answer beside the question": ([context], next(text for text in asides if gold not in text)),
            "fine": ([other, context], f"It is {gold}."),
        }[fault]
        rows.append(
            {"user_query": question, "bot_answer": answer, "chunks": contexts, "planted": fault, "gold": gold}
        )
    return rows


def scripted_judge(rows, prompt):
    """Answers the audit's four questions from what the prompt shows."""
    shown = dict(re.findall(r"<(\w+) \w+>\n(.*?)\n</", prompt, re.DOTALL))
    gold = next(row["gold"] for row in rows if row["user_query"] == shown["question"])
    verdict = {
        "context_answers": gold in shown["passages"],
        "declines": shown["reply"] == REFUSAL,
        "unsupported": ["it was approved by the senate in 3017"] if INVENTED in shown["reply"] else [],
        "addresses_question": shown["reply"].startswith("It is ") and gold[:4] in shown["reply"],
    }
    return json.dumps(verdict)
