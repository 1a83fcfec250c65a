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
    """What `evalkit generate` writes. docs/generate.md explains each key."""

    n: int | None = Field(None, ge=1, le=10_000)  # by default, as many as the sheet was made with
    kinds: Annotated[dict[Kind, NonNegativeFloat], BeforeValidator(_in_equal_shares)] = {}
    audience: str = ""
    examples: Names = []
    excerpt_chars: int = Field(1200, ge=200, le=20_000)
    tries: int = Field(4, ge=1, le=50)  # the most questions that are written for each that is wanted
    checker: Literal["model", "judge_model"] = "model"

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
