"""CRAG (Yang, Sun et al., 2024): questions asked at a stated time, each with the web pages that a search found."""

from pathlib import Path
from typing import TYPE_CHECKING

from evalkit.benchmarks.base import Benchmark, Loading
from evalkit.benchmarks.files import first_existing
from evalkit.errors import Caution, some
from evalkit.records import Case, Corpus, Gold, Question

if TYPE_CHECKING:
    from evalkit.benchmarks.crag_file import CragFile, Row

_TIME = "query_time"
_SAMPLES = ("dev_data.jsonl.bz2", "example_data/dev_data.jsonl.bz2")


class Crag(Benchmark):
    """The questions of tasks 1 and 2. Each is scoped to its own pages, and is asked with its time."""

    url: str
    """The address of the folder that holds `file`."""
    file: str = "crag_task_1_and_2_dev_v4.jsonl.bz2"
    """The name of the dataset's file, under `url` or in the folder `path`."""
    checksums: dict[str, str] = {}
    """What a download must hash to, by file name, as `sha256:...`."""

    def template(self) -> str:
        template = super().template()
        return template if _TIME in template else f"Query time: {{{{ {_TIME} }}}}\n{template}"

    def _path(self, loading: Loading) -> Path:
        if self.path:
            return first_existing(self.path, self.file, f"data/{self.file}", *_SAMPLES)
        return self.dataset_file(loading, self.url, self.file, self.checksums)

    def _opened(self, loading: Loading) -> "CragFile":
        from evalkit.benchmarks.crag_file import CragFile

        return CragFile(self._path(loading), loading)

    def cases(self, loading: Loading) -> list[Case]:
        opened = self._opened(loading)
        loading.facts["sha256"] = opened.sha256
        return [_case(row) for row in opened.rows()]

    def sample(self, cases: list[Case], loading: Loading) -> list[Case]:
        chosen = super().sample(cases, loading)
        if lacking := [case.id for case in chosen if case.gold.answers == ("nan",)]:
            loading.notes.append(
                f"The dataset's answer is 'nan', and is scored as it stands, for {some(lacking)}."
            )
        return chosen

    def corpus(self, cases: list[Case], loading: Loading) -> Corpus:
        corpus, without_text = self._opened(loading).pages_of([case.id for case in cases])
        if without_text:
            total = sum(len(case.question.scope) for case in cases)
            loading.omitted |= without_text
            note = (
                f"{len(without_text):,} of {total:,} pages gave no text, so only their titles and snippets are "
                f"searched: {some(without_text)}. All are under `omitted` in report.json."
            )
            loading.notes.append(Caution(note) if 2 * len(without_text) > total else note)
        return corpus


def _case(row: "Row") -> Case:
    inputs = {_TIME: row.time, "page_urls": row.urls}
    question = Question(row.id, row.query, scope=row.page_ids, inputs=inputs, required_inputs=(_TIME,))
    return Case(question, Gold(row.answers), dict(row.slices))
