"""The embedder of one arm in one job: which model is behind its name, and whether that needs checking."""

from dataclasses import replace

from evalkit.calls import Estimate
from evalkit.errors import ConfigError
from evalkit.models.encoders import Embedder
from evalkit.systems.base import Setup
from evalkit.systems.embedded.vector_spaces import VectorSpaces

_FACT = "vector_space"


class CheckedEmbedder:
    """Gives the embedder whose stored vectors may be used. It is checked before any new vector joins them."""

    def __init__(self, configured: Embedder, setup: Setup) -> None:
        self._configured, self._setup, self._session = configured, setup, setup.caller.session
        self._spaces = VectorSpaces(configured, setup.caller)
        self._has_answers = self._session.journal.has_answered(setup.caller.arm)
        self._space = setup.state.facts.get(_FACT, 0) if self._has_answers else self._spaces.latest
        self.current = configured.in_space(self._space)

    def _needs_check(self, has_vectors: bool) -> bool:
        if self._configured.cache in self._session.known.checked_embedders:
            return False
        if self._setup.rebuild or not has_vectors or not self._configured.url:
            return True
        questions, embedder = self._setup.questions, self.current
        callers = [replace(self._setup.caller, repeat=repeat) for repeat in range(questions.repeats)]
        queries = (embedder.query_prefix + questions.texts[case] for case in questions.asked)
        return not all(embedder.has_paid_for_query(query, caller) for query in queries for caller in callers)

    def estimate_check(self, has_vectors: bool) -> Estimate:
        """What `check` would cost."""
        return self._spaces.estimate_check() if self._needs_check(has_vectors) else Estimate()

    async def check(self, has_vectors: bool) -> None:
        """Move to the vectors of the model that is serving now. Refuses if this run has answers from another."""
        name, space = self._configured.name, self._space
        if self._needs_check(has_vectors):
            async with self._session.store.lock(f"embedder-{self._configured.cache}"):
                space = await self._spaces.serving_now()
            self._session.known.checked_embedders.add(self._configured.cache)
        if space != self._space and self._has_answers:
            raise ConfigError(
                f"Another model now answers as {name}: its vectors differ from those that this run began with, and "
                "one arm cannot mix two. Restore it, or use a new folder."
            )
        if space != self._space:
            self._setup.warn(
                f"Another model now answers as {name}: its vectors differ from the stored ones, which are not used."
            )
            self._space, self.current = space, self._configured.in_space(space)
        if space:
            self._setup.state.facts[_FACT] = space

    def keep_sample(self) -> None:
        self._spaces.keep_sample()
