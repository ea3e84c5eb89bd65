"""The tables."""

from shortlist.platform.models.accounts import IdempotencyKey, PasswordReset, Token, User
from shortlist.platform.models.datasets import Dataset, Row, SetAsideRow
from shortlist.platform.models.experiments import Cell, CellPrediction, Experiment, Split
from shortlist.platform.models.llm import LLMCall, Pull, Server
from shortlist.platform.models.projects import Activity, Alias, Label, Member, Project, Role
from shortlist.platform.models.reviews import AuditRow, Hold, Origin, Review
from shortlist.platform.models.runs import Comparison, InTraining, Prediction, Route, Run
from shortlist.platform.models.training import (
    LLMPolicy,
    Model,
    Preset,
    Promotion,
    Suggestion,
    TextRole,
)
from shortlist.platform.models.webhooks import Delivery, Webhook, WebhookOrigin
from shortlist.platform.models.work import ACTIVE, Status, Work

__all__ = [
    "ACTIVE",
    "Activity",
    "Alias",
    "AuditRow",
    "Cell",
    "CellPrediction",
    "Comparison",
    "Dataset",
    "Delivery",
    "Experiment",
    "Hold",
    "IdempotencyKey",
    "InTraining",
    "LLMCall",
    "LLMPolicy",
    "Label",
    "Member",
    "Model",
    "Origin",
    "PasswordReset",
    "Prediction",
    "Preset",
    "Project",
    "Promotion",
    "Pull",
    "Review",
    "Role",
    "Route",
    "Row",
    "Run",
    "Server",
    "SetAsideRow",
    "Split",
    "Status",
    "Suggestion",
    "TextRole",
    "Token",
    "User",
    "Webhook",
    "WebhookOrigin",
    "Work",
]
