"""What a provider says of its models: modalities, limits and prices."""

from dataclasses import dataclass, field
from datetime import date, timedelta

from evalkit.errors import ConfigError, suggest
from evalkit.models.pricing import PriceList

_FAR_OFF = timedelta(days=3650)  # OpenRouter writes 2098-12-31 for "never"


@dataclass(frozen=True)
class ModelInfo:
    """One entry of a provider's catalogue. A field is None, or empty, where the provider does not say."""

    name: str
    modalities: list[str] | None = None
    context: int | None = None  # its window, in tokens
    parameters: list[str] | None = None  # the request settings that it takes
    prices: PriceList = field(default_factory=PriceList)
    most_output_tokens: int | None = None
    reasons: bool = False  # it reasons without being asked to
    efforts: list[str] | None = None
    window_holds_cap: bool = False  # a request is refused unless its prompt and its whole output cap fit
    expires: date | None = None

    def expiry_warnings(self) -> list[str]:
        """A warning, if its provider has set a day to withdraw it."""
        if self.expires is None or self.expires - date.today() > _FAR_OFF:
            return []
        tense = "was" if self.expires < date.today() else "is"
        return [
            f"{self.name} {tense} due to be withdrawn on {self.expires}. After that this run cannot be "
            "repeated, so choose a current model for a baseline."
        ]


Catalogue = dict[str, ModelInfo]


def look_up(name: str, catalogue: Catalogue, url: str) -> ModelInfo:
    """A model's entry. A name that a detailed catalogue lacks is refused; a bare list of ids proves nothing."""
    info = catalogue.get(name) or catalogue.get(name.partition(":")[0])
    if info is None and any(entry.modalities for entry in catalogue.values()):
        raise ConfigError(
            f"{url} lists no model '{name}'. {suggest(name, catalogue)} Search with: evalkit models --grep TEXT"
        )
    return info or ModelInfo(name)
