from operations.models.controls import Gate, Incident, Pause
from operations.models.conversations import ModelCall
from operations.models.history import Attempt, Effect, Evidence
from operations.models.losses import CheckIn, Loss, LostCall
from operations.models.operation import Operation
from operations.models.runners import Runner, RunnerProcess, RunnerRead, RunningCall
from operations.models.sessions import SessionLease
from operations.models.standing import Standing

__all__ = [
    "Attempt",
    "CheckIn",
    "Effect",
    "Evidence",
    "Gate",
    "Incident",
    "Loss",
    "LostCall",
    "ModelCall",
    "Operation",
    "Pause",
    "Runner",
    "RunnerProcess",
    "RunnerRead",
    "RunningCall",
    "SessionLease",
    "Standing",
]
