"""The results as a booktabs table, to `\\input` in a paper."""

from collections.abc import Iterator

from evalkit.analysis.audit import Audit
from evalkit.analysis.ranking import Ranked, Ranking, Relation
from evalkit.text.figures import count, money, score
from evalkit.views.audit import audit_answer, audit_table
from evalkit.views.factors import factor_labels
from evalkit.views.ranking import SHARED_ROWS
from evalkit.views.terminal import one_line
from evalkit.views.verdicts import limit

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After a row's end, a bracket or a star would be read as an option of that end.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
        "−": "$-$",
        "…": r"\dots{}",
    }
)
_LONGEST_UNWRAPPED = 24  # characters of a row's name
_MARKS: dict[Relation, str] = {"worse": "$^{*}$", "better": r"$^{\dagger}$"}


def _escaped(text: str) -> str:
    return one_line(text).translate(_ESCAPES)


def _number(value: float | None, share: bool) -> str:
    return score(value, share).removesuffix("%").replace("-", "$-$").replace("–", "--")


def _caption(ranking: Ranking, subject: str) -> Iterator[str]:
    figures = [row.figure for row in ranking.rows]
    clusters = max(figure.clusters or 0 for figure in figures)
    mean = next((f", as a mean of {figure.mean_of}" for figure in figures if figure.mean_of), "")
    clustered = f" that allow for {clusters:,} clusters" if clusters else ""
    yield _escaped(f"{subject}: {ranking.metric}{mean}, with 95% intervals{clustered}.")
    if ranking.has_shared_rows:
        yield SHARED_ROWS
    if any(figure.failed for figure in figures):
        yield "Strict counts failed cases as wrong, and gives the order."
    if ranking.comparisons:
        reference = _escaped(ranking.reference)
        tests = ", ".join(sorted({found.test for found in ranking.comparisons if found.test}))
        scope = _escaped(next(filter(None, map(limit, ranking.comparisons)), ""))
        for relation, mark in _MARKS.items():
            if ranking.having(relation):
                yield f"{mark}Significantly {relation} than {reference}{scope}."
        if not ranking.having("worse") and not ranking.having("better"):
            yield f"No row is marked as significantly different from {reference}."
        corrected = (
            f", corrected for {len(ranking.comparisons)} comparisons" if len(ranking.comparisons) > 1 else ""
        )
        yield f"Paired by case ({tests or 'no test'}) at $p < 0.05${corrected}."
        if names := ranking.having("mixed"):
            yield _escaped(f"The verdict depends on how failures count for: {', '.join(names)}.")
        if names := ranking.having("untested"):
            yield _escaped(f"Not tested against it: {', '.join(names)}.")
        if names := ranking.having("withheld"):
            yield _escaped(f"A handicap or a failed check leaves no verdict on: {', '.join(names)}.")


def latex_table(ranking: Ranking, subject: str, caveats: list[str]) -> str:
    """Best first. The caveats are comments, for the author to put into words."""
    share, has_failures = ranking.share, any(row.figure.failed for row in ranking.rows)
    header = ["Arm", ranking.metric + (" (%)" if share else ""), "95% CI", "n"]
    header += ["Failed", "Strict"] if has_failures else []

    def cells(row: Ranked, label: str) -> Iterator[str]:
        figure, mark = row.figure, _MARKS.get(ranking.relation(row.name))
        yield _escaped(f"{row.name} ({label})" if label else row.name)
        yield _number(figure.value, share) + (rf"\rlap{{{mark}}}" if mark else "")
        yield "--" if figure.low is None else f"[{_number(figure.low, share)}, {_number(figure.high, share)}]"
        yield count(figure.n)
        if has_failures:
            yield from (count(figure.failed), _number(figure.failures_as_wrong, share))
        yield _escaped(money(figure.cost_per_question_usd))

    labels = factor_labels([row.factors for row in ranking.rows])
    longest = max(len(row.name + label) for row, label in zip(ranking.rows, labels, strict=True))
    rows = [list(cells(row, label)) for row, label in zip(ranking.rows, labels, strict=True)]
    return _booktabs(" ".join(_caption(ranking, subject)), [*header, "$/question"], rows, longest, caveats)


def latex_outcomes(audit: Audit, caveats: list[str]) -> str:
    """The share of an audit's rows that has each outcome."""
    table = audit_table(audit).table
    caption = _escaped(f"{next(audit_answer(audit))} {table.note}")
    rows = [list(map(_escaped, row)) for row in table.rows]
    return _booktabs(caption, table.header, rows, max(len(row[0]) for row in table.rows), caveats)


def _booktabs(
    caption: str, header: list[str], rows: list[list[str]], longest_name: int, caveats: list[str]
) -> str:
    """The caption and the rows are LaTeX already; the header and the caveats are plain text."""
    first_column = "l" if longest_name <= _LONGEST_UNWRAPPED else r"p{0.3\linewidth}"
    lines = [
        r"% It needs \usepackage{booktabs}.",
        *(f"% Caveat: {one_line(text)}" for text in caveats),
        r"\begin{table}[tb]",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{caption}}}\smallskip",
        rf"\begin{{tabular}}{{{first_column}{'r' * (len(header) - 1)}}}",
        r"\toprule",
        " & ".join(map(_escaped, header)) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
