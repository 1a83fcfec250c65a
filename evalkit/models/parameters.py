"""What every request to a model carries, and what a request can therefore cost."""

from dataclasses import dataclass
from typing import Any

from evalkit.calls import Estimate
from evalkit.models.catalogue import ModelInfo
from evalkit.models.pricing import PriceList
from evalkit.models.request import ModelRequest

_LIKELY_REASONING_TOKENS = 800


@dataclass(frozen=True)
class Parameters:
    """A model's settings, less those that its catalogue entry says it does not take."""

    info: ModelInfo
    prices: PriceList
    sampling: dict[str, Any]  # those of temperature, top_p and seed that are sent
    max_tokens: int
    reasoning_effort: str | None
    dropped: list[str]  # the settings that are not sent
    reasons: bool  # asked to or not

    def bound(self, most_tokens: int, prices: PriceList, fee: float) -> float:
        """The most that a request can cost."""
        billable = min(most_tokens, self.info.context or most_tokens)  # more is refused, not billed
        return prices.bound(billable, self.max_tokens, fee)

    def estimate(
        self, request: ModelRequest, page_tokens: int, prices: PriceList, fee: float, is_cached: bool
    ) -> Estimate:
        """The cost of a request that is not paid for. The provider may have an `is_cached` one in its cache."""
        counted, most_tokens = request.count_tokens(page_tokens)
        estimate = prices.estimate(counted, self.max_tokens, fee, is_cached)
        tokens = counted - request.unlikely_tokens
        output = request.likely_reply_tokens + (_LIKELY_REASONING_TOKENS if self.reasons else 0)
        if price := prices.at(tokens):
            cached = tokens if is_cached else 0
            estimate.likely_usd = price.cost(tokens, min(self.max_tokens, output), cached) + fee
        estimate.low_usd = min(estimate.low_usd, estimate.likely_usd)
        estimate.bound_usd = self.bound(most_tokens, prices, fee)
        return estimate
