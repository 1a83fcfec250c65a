"""A gate's result, as blocks and as JUnit XML."""

from collections.abc import Iterator
from xml.etree import ElementTree

from evalkit.analysis.gate import Flip, GateResult
from evalkit.analysis.limits import CANNOT_BE_OVER, Rule
from evalkit.errors import some
from evalkit.progress import printable
from evalkit.text.figures import counted, points
from evalkit.text.strings import shortened
from evalkit.views.blocks import Block, Heading, Lines, Table, link_to_cases
from evalkit.views.verdicts import comparison_table

_MOST_FLIPS_SHOWN = 50


def gate_blocks(result: GateResult) -> Iterator[Block]:
    """The rules, the paired differences, and the cases that flipped."""
    yield Heading(f"Gate {'passed' if result.passed else 'FAILED'}")
    yield Table(
        ["rule", "result", "detail"],
        [[rule.name, "pass" if rule.passed else "FAIL", rule.detail] for rule in result.rules],
    )
    yield Lines(result.notes)
    yield Heading("Against the baseline")
    yield comparison_table(result.comparisons, result.share)
    if flips := result.flips:
        yield Heading(flip_counts(result))
        yield flip_table(flips)


def flip_counts(result: GateResult) -> str:
    worse = sum(flip.change < 0 for flip in result.flips)
    return f"Cases that flipped: {worse} worse, {len(result.flips) - worse} better"


def flip_table(flips: list[Flip], question_chars: int = 80) -> Table:
    shown = flips[:_MOST_FLIPS_SHOWN]
    rows = [
        [f.arm, f.case, _case_score(f.before), _case_score(f.now), shortened(f.question, question_chars)]
        for f in shown
    ]
    note = f"The first {len(rows)}, worst first; the JUnit file lists all." if len(rows) < len(flips) else ""
    links = [link_to_cases(case=flip.case) for flip in shown]
    return Table(["arm", "case", "before", "now", "question"], rows, note, 2, links)


def gate_verdict(result: GateResult, baseline: str) -> list[str]:
    """Whether it passed, and then each rule that it broke or else each arm's change."""
    failed = [f"It breaks “{rule.name}”: {rule.detail}" for rule in result.rules if not rule.passed]
    if failed:
        return [
            f"Gate FAILED against {baseline}, on {len(failed)} of {counted(len(result.rules), 'rule')}.",
            *failed,
        ]
    changes = (
        f"{found.a}: {found.metric} changed by {points(found.delta, result.share)}{' points' if result.share else ''}."
        for found in result.comparisons
    )
    return [f"Gate passed against {baseline}, on all {counted(len(result.rules), 'rule')}.", *changes]


def limits_verdict(rules: list[Rule], needs_baseline: list[str]) -> str:
    """The line that ends a run which has a gate. `needs_baseline` has the keys that only `compare` applies."""
    sentences = []
    if failed := [rule for rule in rules if not rule.passed]:
        sentences.append(
            f"Gate FAILED on {len(failed)} of {counted(len(rules), 'rule')}: {some(r.name for r in failed)}."
        )
    elif rules:
        sentences.append(f"Gate passed on {counted(len(rules), 'rule')}.")
        sentences += [rule.detail for rule in rules if len(rules) == 1 or CANNOT_BE_OVER in rule.detail][:1]
    if needs_baseline:
        sentences.append(
            f"Not applied, for want of a baseline: {some(needs_baseline)}. Use `evalkit compare`."
        )
    return " ".join(sentences)


def junit(result: GateResult) -> bytes:
    """A test for each rule, with the cases that flipped as the suite's output."""
    failures = sum(not rule.passed for rule in result.rules)
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", name="evalkit", tests=str(len(result.rules)), failures=str(failures)
    )
    for rule in result.rules:
        case = ElementTree.SubElement(suite, "testcase", classname="evalkit.gate", name=_xml_text(rule.name))
        if not rule.passed:
            # Some tools show a failure's message, and GitLab shows only its text.
            ElementTree.SubElement(case, "failure", message=_xml_text(rule.detail)).text = _xml_text(
                rule.detail
            )
    flips = (f"{f.arm} {f.case}: {_case_score(f.before)} -> {_case_score(f.now)}" for f in result.flips)
    ElementTree.SubElement(suite, "system-out").text = _xml_text("\n".join(flips))
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)


def _case_score(value: float | None) -> str:
    return "failed" if value is None else f"{value:.3g}"


def _xml_text(text: str) -> str:
    return printable(text).replace("\ufffe", "").replace("\uffff", "")  # XML 1.0 cannot hold these
