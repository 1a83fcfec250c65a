"""The `generate` section."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, field_validator

from evalkit.settings import Names, Settings, as_list

Kind = Literal["fact", "table", "two_passages", "unanswerable"]
USUAL_MIX: dict[Kind, float] = {"fact": 0.55, "table": 0.15, "two_passages": 0.2, "unanswerable": 0.1}
USUAL_SIZE = 50


def _in_equal_shares(value: Any) -> Any:
    return value if isinstance(value, dict) else dict.fromkeys(as_list(value), 1)


class GenerateSettings(Settings):
    """What `evalkit generate` writes."""

    n: int | None = Field(None, ge=1, le=10_000)
    """How many questions to write, as `--n` sets it; by default 50, or as many as the sheet was made with."""
    kinds: Annotated[dict[Kind, NonNegativeFloat], BeforeValidator(_in_equal_shares)] = {}
    """The kinds to write, as a list or with weights; by default fact 55, table 15, two_passages 20, unanswerable 10."""
    audience: str = ""
    """Who asks the questions, such as "new tenants, in a hurry"."""
    examples: Names = []
    """Real questions, whose style the new ones follow."""
    excerpt_chars: int = Field(1200, ge=200, le=20_000)
    """How many characters of a document each question is written from."""
    tries: int = Field(4, ge=1, le=50)
    """The most questions that are written for each one that is wanted."""
    checker: Literal["model", "judge_model"] = "model"
    """The model that checks the questions; naming a `judge_model` in the command makes it that one."""

    @field_validator("kinds")
    @classmethod
    def _some_kind_is_wanted(cls, kinds: dict[Kind, float]) -> dict[Kind, float]:
        if kinds and not any(kinds.values()):
            raise ValueError(f"give a share above 0 to one of {', '.join(USUAL_MIX)}")
        return kinds

    @property
    def mix(self) -> dict[Kind, float]:
        """The weight of each kind that is wanted."""
        return {kind: weight for kind, weight in (self.kinds or USUAL_MIX).items() if weight}
