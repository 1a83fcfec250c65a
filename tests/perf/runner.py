"""evalkit against a bare httpx script, on one mock server: python -m tests.perf.runner"""

import argparse
import json
import os
import platform
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median

from tests.perf.installing import installed_from_git, working_tree
from tests.perf.measure import BUDGET, in_turn, measure, show, show_ratio
from tests.support.mock import Mock
from tests.support.product import ROOT, SHARED, read_lines, write, write_lines

CAPPED = [BUDGET, "model.price.input=1", "model.price.output=1"]


def questions(folder, count, first=0):
    path = folder / f"{first}-{count}.jsonl"
    # A row at a time, since a child's peak memory starts from that of this process.
    with path.open("w", encoding="utf-8") as file:
        for n in range(first, first + count):
            print(
                json.dumps({"id": f"q{n}", "question": f"What is item {n} of the list?", "answer": "A"}),
                file=file,
            )
    return path


def asking(program, mock, path, concurrency):
    table = ["+benchmark=table", f"benchmark.path={path}", "scenario=closed-book"]
    return [*program.command, *table, f"run.concurrency={concurrency}", *mock.model]


def beside_the_floor(program, mock, path, concurrency, rounds):
    """The median costs without a budget, with one, and of the floor."""
    ours = asking(program, mock, path, concurrency)
    floor = [program.python, ROOT / "tests/support/floor.py", mock.url, path, "out.jsonl", concurrency]
    return in_turn(rounds, ours, [*ours, *CAPPED], floor)


def start_up(program, folder):
    with closing(Mock()) as mock:
        free, capped, floor = beside_the_floor(program, mock, questions(folder, 1), 1, rounds=7)
    show_ratio("1 question: CPU", free.cpu_s, floor.cpu_s, 5)
    show_ratio("1 question, budget: CPU", capped.cpu_s, floor.cpu_s, 5)


def throughput(program, folder):
    with closing(Mock()) as mock:
        free, capped, floor = beside_the_floor(program, mock, questions(folder, 20_000), 64, rounds=3)
    show_ratio("20,000 questions: CPU", free.cpu_s, floor.cpu_s, 0.6)
    show_ratio("20,000 questions, budget: CPU", capped.cpu_s, floor.cpu_s, 0.7)
    show("20,000 questions: peak memory", free.peak_mb, 170, " MB")
    show("20,000 questions, budget: peak memory", capped.peak_mb, 170, " MB")


def latency(program, folder):
    with closing(Mock("--latency-ms", 200)) as mock:
        free, capped, floor = beside_the_floor(program, mock, questions(folder, 2000), 256, rounds=5)
    show_ratio("2,000 at 200 ms × 256: wall", free.wall_s, floor.wall_s, 1.15)
    show_ratio("2,000 at 200 ms × 256, budget: wall", capped.wall_s, floor.wall_s, 1.15)


def scale(program, folder):
    """One large run, and then single new questions beside the replies that it stored."""
    with closing(Mock()) as mock:

        def ask(count, first, project):
            (folder / project).mkdir(exist_ok=True)
            return measure(
                [*asking(program, mock, questions(folder, count, first), 64), *CAPPED], folder / project
            )

        large = ask(200_000, 0, "full")
        pairs = [(ask(1, n, "full"), ask(1, n, f"empty-{n}")) for n in range(200_000, 200_003)]
    show("200,000 questions, budget: peak memory", large.peak_mb, 600, " MB", f"CPU {large.cpu_s:.0f} s")
    full, empty = zip(*pairs, strict=True)
    work = "1 question beside those stored replies, budget"
    show_ratio(f"{work}: CPU", *(median(c.cpu_s for c in own) for own in (full, empty)), None, "empty store")
    peak, usual = (median(cost.peak_mb for cost in own) for own in (full, empty))
    show(f"{work}: peak memory", peak, None, " MB", f"empty store {usual:.0f} MB")


def real_replies(program, folder):
    """The other parts' replies are one letter. These are models' own, and take longer to read."""
    files = sorted((SHARED / "financebench").glob("*.jsonl"))
    if not files:
        print("| real replies | skipped: ../shared/data is absent | | | |")
        return
    texts = [
        str(row["model_answer"]) for file in files for row in read_lines(file) if row.get("model_answer")
    ]
    with closing(Mock("--replies", write(folder / "replies.json", json.dumps(texts)))) as mock:
        free, capped, floor = beside_the_floor(program, mock, questions(folder, 2000), 64, rounds=3)
    show_ratio("2,000 real replies: CPU", free.cpu_s, floor.cpu_s, None)
    show_ratio("2,000 real replies, budget: CPU", capped.cpu_s, floor.cpu_s, None)


def native_pdf(program, folder):
    import pymupdf  # only now, for the sake of the other parts' peak memory

    document = pymupdf.open()
    document.new_page().insert_text((50, 50), "One page, and 3 MB that do not compress.")
    document.embfile_add("noise", os.urandom(3 * 2**20))
    document.save(folder / "large.pdf")
    row = {"document": "large.pdf", "answer": "A", "format": "Str", "pages": [], "source": "text"}
    write_lines(
        folder / "questions.jsonl", (row | {"id": f"q{n}", "question": f"Item {n}?"} for n in range(200))
    )
    arm = ["scenario=closed-book", "scenario.arms.closed_book.context=file", "model.modalities=[text,file]"]
    with closing(Mock("--latency-ms", 200)) as mock:
        data = ["+benchmark=demo", f"benchmark.path={folder}"]
        command = [*program.command, *data, *arm, "run.concurrency=64", *mock.model]
        free, capped = in_turn(1, command, [*command, *CAPPED])
    show("200 calls with a 3 MB PDF: peak memory", free.peak_mb, 250, " MB")
    show("200 calls with a 3 MB PDF, budget: peak memory", capped.peak_mb, 250, " MB")


PARTS = {part.__name__: part for part in (start_up, throughput, latency, scale, real_replies, native_pdf)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--working-tree", action="store_true", help="measure the checkout as it stands")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="run only these parts")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        program = working_tree() if options.working_tree else installed_from_git(Path(name, "venv"))
        machine = f"{os.cpu_count()} {platform.machine()} cores, {platform.system()}"
        print(f"evalkit: {program.description}. {machine}, Python {platform.python_version()}.\n")
        print("| Work | Measured | Target | | Detail |\n|---|---|---|---|---|", flush=True)
        for part in (part for part in PARTS if part in options.only):
            Path(name, part).mkdir()
            PARTS[part](program, Path(name, part))


if __name__ == "__main__":
    main()
