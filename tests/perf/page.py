"""The page of 100,000 cases against the demo's, in Chromium: python -m tests.perf.page"""

import random
import shutil
import string
import tempfile
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from tests.perf.measure import BUDGET, measure, show
from tests.support.product import COMMAND, write_lines

CASES = 100_000
# From the start of the navigation to the frame after the application's headline is in the page.
WATCH_FOR_THE_SUMMARY = """
window.summaryShown = new Promise((resolve) => {
  new MutationObserver((_, observer) => {
    if (!document.querySelector("#app h1")) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
  }).observe(document, { childList: true, subtree: true });
});
"""
# From a change of the address to the frame that shows its cases.
TIME_A_FILTER = """(address) => new Promise((resolve) => {
  const started = performance.now();
  addEventListener("hashchange", () => setTimeout(() => requestAnimationFrame(() => setTimeout(() =>
    resolve([performance.now() - started, document.getElementById("count").innerText])))), { once: true });
  location.hash = address;
})"""
FILTERS = [
    "show=wrong&arm=rag",
    "show=better&arm=rag&against=baseline",
    "show=disagree&slice=topic: t3",
    "q=99999",
    "q=zqx+jjk",
    "show=wrong&q=ab+cd",
    "sort=gap",
    "sort=slowest",
    "sort=id",
    "sort=question",
]


def large_run(folder, name, words_a_reply):
    """Two arms that answer in random words, which compress worse than prose does."""
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9))) for _ in range(20_000)]

    def text(count):
        return " ".join(chance.choices(words, k=count))

    chunks = [text(2 * words_a_reply) for _ in range(2000)]
    cases = (
        {"id": f"q{n}", "question": f"{text(8)}?", "answer": "42", "topic": f"t{n % 9}"} for n in range(CASES)
    )
    write_lines(folder / "cases.jsonl", cases)
    arguments = [
        "+benchmark=table",
        "benchmark.path=cases.jsonl",
        "benchmark.columns.slices=[topic]",
        "scenario=versus",
    ]
    for section, accuracy in (("system", 0.8), ("baseline_system", 0.7)):
        replies = (
            {
                "id": f"q{n}",
                "reply": f"{text(words_a_reply)}\nAnswer: {42 if chance.random() < accuracy else 7}",
                "latency_s": round(chance.random(), 3),
            }
            | ({"passages": chance.choices(chunks, k=2)} if words_a_reply and section == "system" else {})
            for n in range(CASES)
        )
        arguments += [
            f"{section}=recorded",
            f"{section}.path={write_lines(folder / f'{section}.jsonl', replies)}",
        ]
    measure([*COMMAND, *arguments, BUDGET, f"hydra.run.dir={name}"], folder)
    files = [folder / name / "report.html", *(folder / name).glob("report_cases/*")]
    print(
        f"{name}: {sum(file.stat().st_size for file in files) / 2**20:.0f} MB in {len(files)} files",
        flush=True,
    )


def opened(browser, folder):
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    page.add_init_script(WATCH_FOR_THE_SUMMARY)
    page.goto((folder / "report.html").as_uri())
    return page


def measure_pages(folder, names):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        times = {name: [] for name in ("demo", *names)}
        for _ in range(9):
            for name, own in times.items():
                page = opened(browser, folder / name)
                own.append(page.evaluate("summaryShown"))
                page.close()
        for name in names:
            ours, demo = median(times[name]), median(times["demo"])
            show(f"{name}: summary shown", ours / demo, 2, "×", f"{ours:.0f} ms, demo {demo:.0f} ms")
            page = opened(browser, folder / name)
            page.wait_for_selector("#cases[aria-busy=false]", timeout=120_000)
            print(
                f"{name}: every case can be searched after {page.evaluate('performance.now()') / 1000:.1f} s"
            )
            rounds = [[page.evaluate(TIME_A_FILTER, address) for address in FILTERS] for _ in range(5)]
            for address, found in zip(FILTERS, zip(*rounds, strict=True), strict=True):
                detail = f"slowest {max(ms for ms, _ in found):.0f} ms; {found[0][1]}"
                show(f"{name}: {address}", median(ms for ms, _ in found), 200, " ms", detail)
            page.close()


def main():
    sizes = {"short-replies": 0, "long-replies": 60}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure([*COMMAND, "+benchmark=demo", BUDGET, "hydra.run.dir=demo"], folder)
        for run, words_a_reply in sizes.items():
            large_run(folder, run, words_a_reply)
        measure_pages(folder, list(sizes))


if __name__ == "__main__":
    main()
