"""Checks that lead back to the original PDFs."""

from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from evalkit.documents import Ingest
from evalkit.documents.pages import Page
from evalkit.records import Case, Metric, Passage, Reply, Score
from evalkit.scoring.base import Locator, Scorer, Scores
from evalkit.store.files import digest, hash_file, safe_name, write_file
from evalkit.store.state import Check
from evalkit.text.cells import as_flag
from evalkit.text.words import terms


def _snapshot(pdfs: list[Path]) -> dict[Path, Any]:
    """Each input's hash, size and time, and the names of the PDFs beside them."""
    beside = {path: None for folder in {pdf.parent for pdf in pdfs} for path in folder.glob("*.[pP][dD][fF]")}
    return beside | {p: (hash_file(p), p.stat().st_size, p.stat().st_mtime_ns) for p in pdfs if p.exists()}


class Sources(Scorer):
    """Checks citations, page locators and advice to look at a page against the PDFs, and that none of them changed."""

    label: str = "needs_page"
    """The field of the gold that says whether the original page must be looked at."""

    reads_answer: ClassVar[bool] = False
    compares_sources: ClassVar[bool] = True

    @cached_property
    def _pages(self) -> dict[str, list[Page]]:
        return {}

    @cached_property
    def _before(self) -> dict[Path, Any]:
        return _snapshot(list(self.setup.corpus.pdfs.values()))

    @cached_property
    def _rendered(self) -> set[Path]:
        return set()

    async def prepare(self) -> None:
        if self._before:
            self._pages.update(await self.setup.reader.extract(Ingest(parser=self.setup.ingest.parser)))

    def metrics(self) -> dict[str, Metric]:
        return dict.fromkeys(("locator_hit", "fallback_precision", "fallback_recall"), Metric())

    def locators(self) -> dict[str, set[Locator]]:
        return {"locator_hit": {"passage documents", "passage pages"}}

    def _page(self, name: Any, number: Any) -> Page | None:
        pages = self._pages.get(str(name), [])
        return pages[number - 1] if isinstance(number, int) and 1 <= number <= len(pages) else None

    def _is_on_its_page(self, passage: Passage) -> bool:
        """Its words are those of that page of the file; what a picture holds cannot be checked that way."""
        page = self._page(passage.document, passage.page)
        if page is None:
            return False
        ours, theirs = set(terms(passage.text)), set(terms(page.text))
        if not theirs:
            return page.illustrated
        return bool(ours) and len(ours & theirs) >= 0.8 * min(len(ours), len(theirs))

    def score(self, case: Case, reply: Reply) -> Scores:
        if reply.passages is None or not self._pages:
            return {}
        scores = {}
        if case.gold.pages and not case.gold.unanswerable:
            claimed = [
                p
                for p in reply.passages
                if p.document in case.evidence_documents and p.page in case.gold.pages
            ]
            hit = next((passage for passage in claimed if self._is_on_its_page(passage)), None)
            missed = (
                "Its text is not on the page that it names." if claimed else "No expected page was retrieved."
            )
            scores["locator_hit"] = Score(
                float(bool(hit)), f"Verified on page {hit.page}." if hit else missed
            )
        label = (case.gold.fields or {}).get(self.label)
        if label not in (None, ""):
            needed, advice = (
                bool(as_flag(label)),
                (reply.fields or {}).get("look_at_page"),
            )
            reason = self._shown(advice) if advice else "It did not recommend the original page."
            scores |= {"fallback_precision": Score(float(needed), reason)} if advice else {}
            scores |= {"fallback_recall": Score(float(bool(advice)), reason)} if needed else {}
        return scores

    def _shown(self, advice: Any) -> str:
        name, number, why = (
            advice.get(key) if isinstance(advice, dict) else None for key in ("document", "page", "reason")
        )
        if self._page(name, number) is None:
            return f"It recommends a page that the corpus does not have: {advice}"
        if not self.setup.reader.can_render(str(name)):
            return str(why)
        target = self.setup.folder / "pages" / f"{safe_name(str(name))}-{digest(name)[:6]}-{number}.png"
        if target not in self._rendered:
            write_file(target, self.setup.reader.render(str(name), int(str(number)), "png").read_bytes())
            self._rendered.add(target)
        return f"{why} See pages/{target.name}."

    def finish(self) -> dict[str, Check]:
        if not self._before:
            return {}
        if self._rendered:
            seeing_models = " and ".join(self.setup.seeing_models)
            looked = (
                f"{seeing_models} did see the documents' pictures, though"
                if seeing_models
                else "No model saw any picture"
            )
            self.setup.warn(
                "Pages recommended for a look are in the run folder, under pages/. "
                f"No model was sent those renderings. {looked}."
            )
        after = _snapshot(list(self.setup.corpus.pdfs.values()))
        changed = sorted(
            path.name for path in {*self._before, *after} if self._before.get(path, 0) != after.get(path, 0)
        )
        same = f"The hashes, sizes, times and list of {len(self.setup.corpus.pdfs)} PDFs are as they were."
        return {
            "original_integrity": Check(
                not changed, f"Changed during the run: {', '.join(changed[:5])}." if changed else same
            )
        }
