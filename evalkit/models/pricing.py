"""What a model's calls cost: before they are made, and after."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace
from pydantic import Field

from evalkit.calls import Estimate
from evalkit.records import Usage
from evalkit.settings import Settings

TOKENS_PER_PRICE = 1_000_000
_SHORT_REPLY_TOKENS = 50


class Price(Settings):
    """US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(0, ge=0)
    cache_read: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)

    def cost(self, input_tokens: float, output_tokens: float, cached: float = 0, written: float = 0) -> float:
        """Dollars for one call. Of its input, `cached` tokens were read from a cache and `written` put in it."""
        read = self.input if self.cache_read is None else self.cache_read
        write = max(self.input, self.cache_write or 0)
        fresh = input_tokens - cached - written
        total = fresh * self.input + cached * read + written * write + output_tokens * self.output
        return total / TOKENS_PER_PRICE


@dataclass(frozen=True)
class PriceList:
    """A model's prices, in rising tiers: each applies from so many input tokens. Empty if they are unknown.

    `fee` in the methods is a charge for the call that does not depend on tokens.
    """

    tiers: Sequence[tuple[int, Price]] = ()

    def with_fallback(self, price: Price | None) -> "PriceList":
        """This list, with `price` for any size of prompt that no tier covers."""
        return PriceList([(0, price), *self.tiers]) if price else self

    def at(self, input_tokens: int = 0) -> Price | None:
        """The price for a prompt of this size."""
        return next((price for floor, price in reversed(self.tiers) if input_tokens >= floor), None)

    def bound(self, most_input_tokens: int, output_cap: int, fee: float) -> float:
        """The most that a call can cost, or 0 if its price is unknown."""
        price = self.at(most_input_tokens)
        return price.cost(most_input_tokens, output_cap, written=most_input_tokens) + fee if price else 0.0

    def estimate(self, input_tokens: int, output_cap: int, fee: float, is_cached: bool) -> Estimate:
        """The range of one call's cost. The low end takes an `is_cached` prompt from the provider's cache."""
        estimate = Estimate(calls=1, input_tokens=input_tokens, output_tokens=output_cap)
        price = self.at(input_tokens)
        if price is None:
            estimate.unpriced = 1
            return estimate
        fewest, brief = 0.7 * input_tokens, min(_SHORT_REPLY_TOKENS, output_cap)
        estimate.low_usd = price.cost(fewest, brief, cached=fewest if is_cached else 0) + fee
        estimate.high_usd = price.cost(1.5 * input_tokens, output_cap) + fee
        return estimate

    def with_cost(self, usage: Usage, fee: float) -> Usage:
        """The usage, with a cost worked out from its tokens if the provider gave none."""
        if usage.cost_usd is not None or usage.input_tokens is None or usage.output_tokens is None:
            return usage
        if not (price := self.at(usage.input_tokens)):
            return usage
        cost = price.cost(usage.input_tokens, usage.output_tokens, cached=usage.cached_tokens or 0)
        return replace(usage, cost_usd=cost + fee)
