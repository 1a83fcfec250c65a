def is_brief(reply):
    return len(reply.split()) <= 10


def found_the_answer(expected, contexts):
    if expected == "Not answerable":
        return None  # the metric does not apply to this case
    return any(expected in text for text in contexts)
