"""Warnings for the user: shown at once, and saved for the report."""

from collections.abc import Collection
from dataclasses import dataclass

from evalkit import progress
from evalkit.errors import Caution
from evalkit.store.state import State


@dataclass(frozen=True)
class Notes:
    """Adds warnings to a run's state. Each text is added and shown only once."""

    state: State
    shown: Collection[str] = ()  # by an earlier pass of the same command

    def warn(self, text: str) -> None:
        """Add a warning that stays with the run through every resume and rescore."""
        if isinstance(text, Caution) and text not in self.state.cautions:
            self.state.cautions.append(str(text))
        if text not in self.state.notes:
            self.state.notes.append(str(text))
            if text not in self.shown:
                progress.say(f"Warning: {text}")

    def warn_while_true(self, text: str) -> None:
        """Add a warning about the cases or scores. A resume or rescore drops it unless it still holds."""
        if text not in self.state.notes:
            self.state.renewed_notes.append(str(text))
        self.warn(text)

    def caution(self, text: str) -> None:
        """Add a warning that changes what the figures mean, and so is shown beside the verdict."""
        self.warn(Caution(text))
