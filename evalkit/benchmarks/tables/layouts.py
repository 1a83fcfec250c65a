"""The column names of other evaluation tools, which are tried when a table lacks evalkit's own."""

from typing import NamedTuple

from evalkit.benchmarks.tables.json_rows import TURNS
from evalkit.benchmarks.tables.rows import Sheet

_TURN = f"{TURNS}[0]"


class GoldLayout(NamedTuple):
    """The headers under which one tool writes a golden set."""

    tool: str
    question: str
    answer: str
    documents: str | None = None
    conversation: str | None = None


# The first that fits is taken, so a reference answer comes before a column that may hold a reply.
GOLD_LAYOUTS = (
    GoldLayout("Ragas", "user_input", "reference", "reference_context_ids"),
    GoldLayout("Ragas", "question", "ground_truth"),
    GoldLayout("Ragas", "question", "ground_truths"),
    GoldLayout("DeepEval", "input", "expected_output"),
    GoldLayout("LlamaIndex", "query", "reference_answer"),
    GoldLayout("LlamaIndex", "queries", "responses", "relevant_docs"),
    GoldLayout("LangSmith", "inputs.question", "reference_outputs.answer"),
    GoldLayout("LangSmith", "inputs.question", "reference.answer"),
    GoldLayout("Azure", "inputs.question", "inputs.ground_truth"),
    GoldLayout("LangSmith", "inputs.question", "outputs.answer"),
    GoldLayout("LangSmith", "input_question", "output_answer"),
    GoldLayout("Azure", "query", "ground_truth"),
    GoldLayout("Azure", "inputs.query", "inputs.ground_truth"),
    GoldLayout(
        "Bedrock",
        f"{_TURN}.prompt.content[0].text",
        f"{_TURN}.referenceResponses[].content[].text",
        conversation="conversation",
    ),
    GoldLayout("Bedrock", "prompt", "referenceResponse"),
    GoldLayout("Bedrock", "inputRecord.prompt", "inputRecord.referenceResponse"),
)

QUOTE_COLUMN = "reference_contexts"  # as Ragas and LlamaIndex write it
# The sheet of `evalkit generate`.
GENERATED_COLUMNS = ("id", "question", "answer", "evidence", "documents", "pages", "kind")
WRITER_COLUMN, MODEL_WRITTEN = "written_by", "model-written: "  # the model's name follows
HISTORY_SUFFIX = ".history"  # of the file beside it, which says what was written

# A recording's columns, by role. The first that the file has is taken.
RECORDING_COLUMNS = {
    "question": ("question", *(layout.question for layout in GOLD_LAYOUTS)),
    "reply": (
        "reply",
        "actual_output",
        "response",
        "outputs.response",
        "inputs.response",
        f"{_TURN}.output.text",
        "modelResponses[0].response",
    ),
    "passages": (
        "passages",
        f"{_TURN}.output.retrievedPassages.retrievalResults",
        f"{_TURN}.output.retrievedResults.retrievalResults",
    ),
    "passage_ids": ("passage_ids", "retrieved_context_ids"),
    "passage_texts": ("passage_texts", "retrieved_contexts", "retrieval_context", "contexts"),
}
# What services call these in their logs, besides.
LOG_COLUMNS = {
    "question": (
        *RECORDING_COLUMNS["question"],
        "user_query",
        "user_question",
        "user_message",
        "q",
        "request",
    ),
    "reply": (
        *RECORDING_COLUMNS["reply"],
        "answer",
        "bot_answer",
        "bot_reply",
        "bot_response",
        "assistant",
        "assistant_message",
        "generated_answer",
        "model_answer",
        "completion",
        "outputs.answer",
        "output",
        "result",
    ),
    "passages": (
        "passages",
        "passage_texts",
        "retrieved_contexts",
        "retrieval_context",
        "contexts",
        "context",
        "retrieved_chunks",
        "chunks",
        "retrieved_passages",
        "retrieved_documents",
        "retrieved_docs",
        "retrieved",
        "source_documents",
        "source_nodes",
        "documents",
        "docs",
        "sources",
        "outputs.context",
        "inputs.context",
        *RECORDING_COLUMNS["passages"],
    ),
}
# Beside a `response`, this is what was retrieved. In DeepEval, it is part of the gold.
AZURE_CONTEXTS = ("outputs.context", "inputs.context", "context")
# These hold the gold in a golden set. They hold the reply only beside one of the reference columns.
REPLY_OR_GOLD = ("answer", "outputs.answer", "outputs.output", "inputs.answer", "output")
_REFERENCE_COLUMNS = (
    "ground_truth",
    "ground_truths",
    "reference.answer",
    "reference",
    "reference_answer",
    "reference_outputs.answer",
    "inputs.ground_truth",
    "expected_output",
)


def reference_column(sheet: Sheet) -> str | None:
    """The sheet's column that can only be gold, by another tool's name for it."""
    return next(filter(sheet.has, _REFERENCE_COLUMNS), None)
