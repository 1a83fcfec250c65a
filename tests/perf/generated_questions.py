"""Do generated questions rank retrieval settings as people's questions do?

    python -m tests.perf.generated_questions FOLDER model=openai-compatible model.base_url=... model.name=...

It writes 60 questions about XQuAD's English articles in FOLDER, and keeps them there for the next time.
For a model that costs money, give its price and a budget.
"""

import json
import os
import re
import sys
from contextlib import redirect_stdout
from itertools import product
from pathlib import Path

from scipy.stats import kendalltau

import evalkit
from evalkit.generation.filters import copied_share
from evalkit.text.quotes import letters
from evalkit.text.sentences import sentences
from tests.perf.measure import free_within_a_budget
from tests.support.product import SHARED, read_lines, write, write_lines

SETTINGS = list(product(("bm25", "dense"), (200, 400, 800), (1, 3)))


def sentence_at(context, position):
    before = len(letters(context[:position]))
    for sentence in sentences(context):
        if (before := before - len(letters(sentence))) < 0:
            return sentence
    return sentence


def write_xquad():
    """The articles as documents, and the people's questions, each with the sentence that holds its answer."""
    rows = []
    for article in json.loads((SHARED / "xquad/xquad.en.json").read_text(encoding="utf-8"))["data"]:
        name = re.sub(r"\W+", "-", article["title"], flags=re.ASCII)
        write(
            f"documents/{name}.md", "\n\n".join(paragraph["context"] for paragraph in article["paragraphs"])
        )
        for paragraph in article["paragraphs"]:
            for asked in paragraph["qas"]:
                quote = sentence_at(paragraph["context"], asked["answers"][0]["answer_start"])
                rows.append({"question": asked["question"], "evidence": [quote]})
    return write_lines("people.jsonl", rows)


def recalls(sheet):
    table = ["+benchmark=table", f"benchmark.path={sheet}", "benchmark.documents=documents"]
    for retriever, size, top_k in SETTINGS:
        system = [f"system.retriever={retriever}", f"system.chunk_size={size}", f"system.top_k={top_k}"]
        with redirect_stdout(sys.stderr):
            result = evalkit.run(
                [*table, "benchmark.columns.evidence=evidence", "scenario=retrieval", *system]
            )
        yield result.report["arms"]["rag"]["metrics"]["evidence_recall"]["value"]


def main(folder, *model):
    Path(folder).mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    people = write_xquad()
    settings = [
        "generate.kinds=fact",
        "generate.excerpt_chars=600",
        "generate.tries=6",
        "hydra.run.dir=calls",
    ]
    found = evalkit.generate(
        "documents", "generated.jsonl", 60, [*settings, *free_within_a_budget("model"), *model]
    )
    theirs, ours = list(recalls(people)), list(recalls("generated.jsonl"))
    for setting, by_people, by_model in zip(SETTINGS, theirs, ours, strict=True):
        print(*setting, f"people {by_people:.3f}, generated {by_model:.3f}")
    copied = [copied_share(row["question"], row["evidence"], "en") or 0 for row in read_lines(people)]
    print(
        f"Kendall's tau {kendalltau(theirs, ours).statistic:.2f}; people copy {sum(copied) / len(copied):.1%}"
    )
    print(
        f"Yield {found['questions']} of {found['tried']}; {found['calls'] / found['questions']:.1f} calls a question"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
