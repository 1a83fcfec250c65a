"""What `list` and `models` print."""

from collections.abc import Iterator

from evalkit.models.catalogue import ModelInfo
from evalkit.text.figures import UNKNOWN, count
from evalkit.views.blocks import Block, Heading, Table


def option_blocks(groups: dict[str, dict[str, str]]) -> Iterator[Block]:
    """A table of options for each config group."""
    for group, options in groups.items():
        yield Heading(group)
        yield Table(["option", "what it is"], [[name, description] for name, description in options.items()])


def model_table(models: list[ModelInfo]) -> Table:
    """A provider's models, with their inputs, windows and prices."""
    rows = []
    for model in models:
        price = model.prices.at()
        prices = [f"{price.input:.4g}", f"{price.output:.4g}"] if price else [UNKNOWN, UNKNOWN]
        rows.append([model.name, ", ".join(model.modalities or [UNKNOWN]), count(model.context), *prices])
    return Table(["model", "takes", "context", "$ per 1M in", "$ per 1M out"], rows)
