from approvals.models.approval import Approval, Decision, TargetReading
from approvals.models.budget import Budget, Spend
from approvals.models.observation import Observation, Waiver

__all__ = ["Approval", "Budget", "Decision", "Observation", "Spend", "TargetReading", "Waiver"]
