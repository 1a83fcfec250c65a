"""Reading answers out of replies, and scoring them."""

from evalkit.scoring.audit import JudgedAudit, RuleAudit
from evalkit.scoring.base import Scorer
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
