from approvals.models.amendment import Amendment
from approvals.models.approval import Approval, Decision, TargetReading
from approvals.models.budget import Budget, Correction, Spend, Tally
from approvals.models.observation import Observation, Waiver

__all__ = [
    "Amendment",
    "Approval",
    "Budget",
    "Correction",
    "Decision",
    "Observation",
    "Spend",
    "Tally",
    "TargetReading",
    "Waiver",
]
