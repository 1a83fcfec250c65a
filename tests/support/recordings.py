from tests.support.product import questions, write_lines


def recording(name, replies, **columns):
    """A recording for `questions(n)`, whose right answer is A. None leaves a case out."""
    rows = (
        {"id": f"q{n}", "reply": reply, **columns} for n, reply in enumerate(replies) if reply is not None
    )
    return write_lines(f"{name}.jsonl", rows)


def single(replies, name="replies", **columns):
    return [
        *questions(len(replies)),
        "scenario=single",
        "system=recorded",
        f"system.path={recording(name, replies, **columns)}",
    ]


def versus(baseline, rag):
    other = ["baseline_system=recorded", f"baseline_system.path={recording('baseline', baseline)}"]
    return [*single(rag), "scenario=versus", *other]
