"""Takes trained models to Qualcomm's Hexagon NPU or to any CPU, and checks the answers."""

from hexport._chat import Chat, Reply, TokenScore, ToolCall, generate
from hexport._errors import Error, Report, UsageError
from hexport._images import Frame, Nv12
from hexport._jobs import check, compile, fit, verify
from hexport._model import Model, Port, Timings
from hexport._native import version as __version__
from hexport._predictions import Class, Detection, Prediction

__all__ = [
    "Chat",
    "Class",
    "Detection",
    "Error",
    "Frame",
    "Model",
    "Nv12",
    "Port",
    "Prediction",
    "Reply",
    "Report",
    "Timings",
    "TokenScore",
    "ToolCall",
    "UsageError",
    "__version__",
    "check",
    "compile",
    "fit",
    "generate",
    "verify",
]
