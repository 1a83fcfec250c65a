"""Saving pictures of the gold pages with a run, so that its report can show them without the documents."""

from collections.abc import Mapping
from pathlib import Path

from evalkit.benchmarks.dataset import Dataset
from evalkit.documents.formats import format_of
from evalkit.documents.previews import image_preview, preview
from evalkit.records import Case
from evalkit.store.data import Store
from evalkit.store.gold_pages import GoldPage, GoldPages, write_gold_pages
from evalkit.store.run_folder import Run

_Place = tuple[str, int]


def _places(case: Case, of_quotes: Mapping[str, list[_Place]]) -> list[_Place]:
    stated = [(name, page) for name in case.evidence_documents for page in case.gold.pages]
    return list(dict.fromkeys(of_quotes.get(case.id) or stated))


def save_gold_pages(
    run: Run, dataset: Dataset, of_quotes: Mapping[str, list[_Place]], store: Store, most: int
) -> None:
    """Draw at most `most` pages and images, those of wrong answers first. `of_quotes` says where each case's quotes stand."""
    files = {**dataset.document_files, **dataset.quoted_corpus.files, **dataset.corpus.files}
    files = {name: path for name, path in files.items() if format_of(path).renders_pages}
    if not files and not any(case.question.images for case in run.cases):
        return
    wrong = set(run.scores.filter(run.scores[run.state.primary] < 1)["case"])
    pictures: dict[_Place, Path | None] = {}
    pages: GoldPages = {}
    for case in sorted(run.cases, key=lambda case: case.id not in wrong):
        for position, image in enumerate(case.question.images, 1):
            if (image, 0) not in pictures and len(pictures) < most:
                pictures[image, 0] = image_preview(image, store)
            picture = pictures.get((image, 0))
            shown = GoldPage(f"the question's image {position}", None, picture.name if picture else None)
            pages.setdefault(case.id, []).append(shown)
        for name, number in (place for place in _places(case, of_quotes) if place[0] in files):
            if (name, number) not in pictures and len(pictures) < most:
                pictures[name, number] = preview(files[name], number, store)
            picture = pictures.get((name, number))
            pages.setdefault(case.id, []).append(GoldPage(name, number, picture.name if picture else None))
    write_gold_pages(run.path, pages, filter(None, pictures.values()))
