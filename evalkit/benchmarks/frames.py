"""FRAMES (Krishna et al., 2024): questions that each need several of Wikipedia's articles."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pydantic import Field

from evalkit.benchmarks.base import REVISIONS, Benchmark, Loading
from evalkit.benchmarks.tables.rows import Row
from evalkit.benchmarks.tables.sheets import SheetReader
from evalkit.errors import Caution, ConfigError, some
from evalkit.records import Case, Corpus, Document, Gold, Question
from evalkit.settings import RunningOnly, UserPath
from evalkit.store.files import digest, file_sha256
from evalkit.text.cells import as_items

if TYPE_CHECKING:
    from evalkit.benchmarks.wikipedia.links import Title

_COLUMNS = ("Prompt", "Answer", "reasoning_types", "wiki_links")
_INDEX = "Unnamed: 0"  # the file's first column has no header, and this is what pandas calls it
_MOST_NAMED = 10


class _Link(NamedTuple):
    """One of a case's links, with the article that it names or the reason that it names none."""

    url: str
    title: "Title | None"
    problem: str = ""


class Frames(Benchmark):
    """Each question's gold is the articles that it links to, and the corpus is those of all questions."""

    url: str
    """The address of the folder that holds `test.tsv`."""
    checksums: dict[str, str] = {}
    """What a download must hash to, by file name, as `sha256:...`."""
    articles: UserPath | None = None
    """A folder of the articles, each named by its title, as HTML, Markdown or text. Nothing is then fetched."""
    all_articles: bool = True
    """Search the articles of all 824 questions. If false, only those of the selected ones, which is easier."""
    wikipedia_url: str = Field("https://{language}.wikipedia.org/w/api.php", pattern=r"^https?://\S+$")
    """The MediaWiki API that articles are fetched from. `{language}` stands for a link's own, such as `en`."""
    contact: RunningOnly[str | None] = Field(None, pattern=r"^[ -~]+$")
    """Your e-mail address or web page, which Wikimedia asks to have in the User-Agent."""
    requests_per_second: RunningOnly[float] = Field(2, gt=0)
    """The most requests that Wikipedia is sent in a second. They are sent one at a time."""

    def usual_metric(self) -> str:
        return "judge_accuracy"

    @cached_property
    def _links(self) -> dict[str, list[_Link]]:
        """By case. `cases` fills it."""
        return {}

    def cases(self, loading: Loading) -> list[Case]:
        path = self.dataset_file(loading, self.url, "test.tsv", self.checksums)
        loading.facts["sha256"] = file_sha256(path)
        self._links.clear()
        cases = []
        for position, (number, cells) in enumerate(SheetReader(_COLUMNS, None, index=_INDEX).rows(path)):
            row = Row(cells)
            try:
                cases.append(self._case(row.text(_INDEX) or str(position), row))
            except ValueError as problem:
                raise ConfigError(f"{path}, row {number} is not a row of FRAMES: {problem}.") from None
        return cases

    def _case(self, name: str, row: Row) -> Case:
        for column in (column for column in _COLUMNS if not row.text(column)):
            raise ValueError(f"it has no {column}")
        links = self._links[name] = list(_links_in(as_items(row["wiki_links"], "")))
        documents = {link.title.id: 1 for link in links if link.title}
        return Case(
            Question(name, row.text("Prompt")),
            Gold((row.text("Answer"),), documents=documents or None),
            {"reasoning_types": as_items(row["reasoning_types"], "|")},
        )

    def _titles(self, names: Iterable[str]) -> list["Title"]:
        """The articles that these cases link to."""
        return sorted({link.title for name in names for link in self._links[name] if link.title})

    def _files(self, titles: list["Title"], loading: Loading) -> dict["Title", Path]:
        from evalkit.benchmarks.wikipedia.articles import folder_articles
        from evalkit.benchmarks.wikipedia.fetching import Fetcher

        if self.articles:
            return folder_articles(self.articles, titles, self._titles(self._links), loading)
        return Fetcher(self.wikipedia_url, self.contact, self.requests_per_second, loading).articles(titles)

    def sample(self, cases: list[Case], loading: Loading) -> list[Case]:
        if self.missing_documents == "skip":
            titles = self._titles(case.id for case in cases)
            _, problems = _survey(titles, self._files(titles, loading))
            whole = [case for case in cases if not self._unresolved([case.id], problems)]
            loading.dropped("unresolved", len(cases) - len(whole), "a link of theirs leads to no article")
            self._name_unresolved([case.id for case in cases], problems, loading)
            cases = whole
        return super().sample(cases, loading)

    def corpus(self, cases: list[Case], loading: Loading) -> Corpus:
        from evalkit.benchmarks.wikipedia.articles import read_article

        selected = [case.id for case in cases]
        searched = list(self._links) if self.all_articles else selected
        titles = self._titles(searched)
        files = self._files(titles, loading)
        found, problems = _survey(titles, files)
        self._name_unresolved(searched, problems, loading)
        if incomplete := [name for name in selected if self._unresolved([name], problems)]:
            loading.notes.append(
                Caution(
                    f"{len(incomplete):,} of {len(selected):,} cases lack some of their gold articles, and are asked "
                    f"all the same: {some(incomplete, _MOST_NAMED)}. benchmark.missing_documents=skip leaves them out."
                )
            )
        if len(searched) < len(self._links):
            loading.notes.append(
                Caution(
                    "Only the selected questions' articles are searched, which is easier than all of them."
                )
            )
        loading.facts["articles"] = len(found)
        loading.facts[REVISIONS] = {title.id: own.revision for title, own in found.items() if own.revision}

        def documents() -> Iterator[Document]:
            for title, own in found.items():
                yield Document(title.id, read_article(files[title]).text, own.title)

        return Corpus(digest([(title.id, own.title, own.digest) for title, own in found.items()]), documents)

    def _unresolved(self, names: list[str], problems: dict["Title", str]) -> dict[str, str]:
        """The reason for each link of these cases that gives no article."""
        return {
            link.url: problems[link.title] if link.title else link.problem
            for name in names
            for link in self._links[name]
            if link.title is None or link.title in problems
        }

    def _name_unresolved(self, names: list[str], problems: dict["Title", str], loading: Loading) -> None:
        unresolved = self._unresolved(names, problems)
        if unresolved.keys() - loading.omitted.keys():
            loading.omitted |= unresolved
            listed = some((f"{url} ({reason})" for url, reason in unresolved.items()), _MOST_NAMED)
            rest = " All are under `omitted` in report.json." if len(unresolved) > _MOST_NAMED else ""
            loading.notes.append(f"{len(unresolved):,} of the links cannot be resolved: {listed}.{rest}")


class _Found(NamedTuple):
    """An article, without its text."""

    title: str
    revision: int | None
    digest: str


def _survey(
    titles: list["Title"], files: dict["Title", Path]
) -> tuple[dict["Title", _Found], dict["Title", str]]:
    """The articles that have text, and the reason for each that has none."""
    from evalkit.benchmarks.wikipedia.articles import read_article

    found, problems = {}, {}
    for title in titles:
        article = read_article(files[title]) if title in files else None
        if article is None or article.problem:
            problems[title] = article.problem if article else "benchmark.articles has no file for it"
        else:
            found[title] = _Found(article.title or title.text, article.revision, digest(article.text))
    return found, problems


def _links_in(cells: list[str]) -> Iterator[_Link]:
    from evalkit.benchmarks.wikipedia.links import split_links, title_of

    for url in (url for cell in cells for url in split_links(cell)):
        try:
            yield _Link(url, title_of(url))
        except ValueError as problem:
            yield _Link(url, None, str(problem))
