"""The embedded system's request to its model, with the user's own prompts if there are any."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import TemplateError, meta
from msgspec.structs import replace

from evalkit.errors import ConfigError
from evalkit.models import Model, ModelRequest
from evalkit.records import Passage, Question
from evalkit.store.files import digest
from evalkit.systems.base import Turn
from evalkit.systems.citing import citing_request, sources
from evalkit.text.templates import ENVIRONMENT, question_values, render, template_error, with_required_inputs

_MOST_BYTES = 1_000_000


def _read(path: Path | None, key: str) -> str:
    if path is None:
        return ""
    if not path.is_file():
        raise ConfigError(f"{key}: {path} is not a file. Save the prompt as a text file, and name that.")
    if path.stat().st_size > _MOST_BYTES:
        raise ConfigError(f"{key}: {path} is over 1 MB. Name a text file that holds only the prompt.")
    try:
        text = path.read_text(encoding="utf-8-sig").strip()
    except UnicodeDecodeError:
        raise ConfigError(f"{key}: {path} is not UTF-8 text. Save it as UTF-8.") from None
    if not text:
        raise ConfigError(f"{key}: {path} is empty. Write the prompt in it, or set {key}=null.")
    return text


@dataclass(frozen=True)
class Prompts:
    """The texts of `system_prompt` and `rag_prompt`, each empty if it is not set."""

    system: str
    template: str
    template_key: str

    @classmethod
    def read(cls, system_prompt: Path | None, rag_prompt: Path | None, section: str) -> "Prompts":
        """Raises `ConfigError` for a file that will not do."""
        key = f"{section}.rag_prompt"
        prompts = cls(_read(system_prompt, f"{section}.system_prompt"), _read(rag_prompt, key), key)
        for needed, others in (("context", "passages"), ("prompt", "question")) if rag_prompt else ():
            if prompts.variables().isdisjoint((needed, others)):
                raise ConfigError(
                    f"{key}: {rag_prompt} has no {{{{ {needed} }}}} or {{{{ {others} }}}}, so the model would not "
                    f"be given the {others}. Write the name between double braces."
                )
        return prompts

    @property
    def fingerprint(self) -> str | None:
        return digest(self.system, self.template) if self.system or self.template else None

    def variables(self) -> set[str]:
        """The names that the template uses."""
        try:
            return meta.find_undeclared_variables(ENVIRONMENT.parse(self.template))
        except TemplateError as error:
            raise template_error(error, {}, self.template_key) from None

    def request(
        self, question: Question, passages: Sequence[Passage], turn: Turn, model: Model
    ) -> ModelRequest:
        """The request to answer a question from these passages."""
        request = citing_request(question, passages, turn)
        if self.template:
            request = replace(request, text=self._filled(question, passages), context=())
        return model.with_system_prompt(request, self.system) if self.system else request

    def _filled(self, question: Question, passages: Sequence[Passage]) -> str:
        values = question_values(question) | {
            "question": with_required_inputs(question, lambda name: name in self.variables()),
            "prompt": question.prompt,
            "context": "\n\n".join(source.labelled_text for source in sources(passages)),
            "passages": [
                {"label": f"S{number}", "document": found.document, "page": found.page, "text": found.text}
                for number, found in enumerate(passages, 1)
            ],
        }
        return render(self.template, values, self.template_key)
