"""Reading answers out of replies, and scoring them."""

from typing import TYPE_CHECKING

from evalkit.lazy import lazy_exports
from evalkit.scoring.base import Scorer

if TYPE_CHECKING:
    from evalkit.scoring.audit import JudgedAudit, RuleAudit
    from evalkit.scoring.candidates import SameCandidates
    from evalkit.scoring.choices import MirageOfficial, MultipleChoice
    from evalkit.scoring.crag import CragRules
    from evalkit.scoring.diagnosis import Diagnosis
    from evalkit.scoring.evidence import Evidence
    from evalkit.scoring.exact import ExactMatch
    from evalkit.scoring.judge import Correctness, Faithfulness, Judge, Rubric, ShortAnswer
    from evalkit.scoring.mmlongbench import MMLongBenchRules
    from evalkit.scoring.pages import Pages
    from evalkit.scoring.pairwise import Pairwise
    from evalkit.scoring.ranking import Ranking
    from evalkit.scoring.sources import Sources
    from evalkit.scoring.squad import SquadRules

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "JudgedAudit": "audit",
        "RuleAudit": "audit",
        "SameCandidates": "candidates",
        "MirageOfficial": "choices",
        "MultipleChoice": "choices",
        "CragRules": "crag",
        "Diagnosis": "diagnosis",
        "Evidence": "evidence",
        "ExactMatch": "exact",
        "Correctness": "judge",
        "Faithfulness": "judge",
        "Judge": "judge",
        "Rubric": "judge",
        "ShortAnswer": "judge",
        "MMLongBenchRules": "mmlongbench",
        "Pages": "pages",
        "Pairwise": "pairwise",
        "Ranking": "ranking",
        "Sources": "sources",
        "SquadRules": "squad",
    },
)

__all__ = [
    "Correctness",
    "CragRules",
    "Diagnosis",
    "Evidence",
    "ExactMatch",
    "Faithfulness",
    "Judge",
    "JudgedAudit",
    "MMLongBenchRules",
    "MirageOfficial",
    "MultipleChoice",
    "Pages",
    "Pairwise",
    "Ranking",
    "Rubric",
    "RuleAudit",
    "SameCandidates",
    "Scorer",
    "ShortAnswer",
    "Sources",
    "SquadRules",
]
