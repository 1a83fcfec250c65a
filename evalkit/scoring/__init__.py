"""Reading answers out of replies, and scoring them."""

from evalkit.scoring.base import Scorer
from evalkit.scoring.choices import MirageOfficial, MultipleChoice
from evalkit.scoring.exact import ExactMatch
from evalkit.scoring.mmlongbench import MMLongBenchRules
from evalkit.scoring.pages import Pages

__all__ = ["ExactMatch", "MMLongBenchRules", "MirageOfficial", "MultipleChoice", "Pages", "Scorer"]
