"""Dialin: hyperparameter optimization as a service.

    study = dialin.Client().create_study("svm", space={"C": dialin.Float(1e-3, 1e3, log=True)}, max_trials=50)
    study.optimize(lambda trial: train(**trial.params))
    study.best.params

Names load on first use, so that importing Dialin costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from dialin.errors import (
    Conflict,
    DialinError,
    Forbidden,
    InvalidData,
    InvalidRequest,
    InvalidSpace,
    NotFound,
    StorageFull,
    StudyFailed,
    Superseded,
    TooLarge,
    TrialFailed,
    TrialStopped,
    Unauthorized,
    Unavailable,
)

if TYPE_CHECKING:
    from dialin.client import Client
    from dialin.study import Study
    from dialin.trial import Trial
    from dialin.tuning import tune
    from dialin.wire.space import Choice, Float, Int, Normal, Ordinal

__all__ = [
    "Choice",
    "Client",
    "Conflict",
    "DialinError",
    "Float",
    "Forbidden",
    "Int",
    "InvalidData",
    "InvalidRequest",
    "InvalidSpace",
    "Normal",
    "NotFound",
    "Ordinal",
    "StorageFull",
    "Study",
    "StudyFailed",
    "Superseded",
    "TooLarge",
    "Trial",
    "TrialFailed",
    "TrialStopped",
    "Unauthorized",
    "Unavailable",
    "tune",
]

_MODULES = {"Client": "client", "Study": "study", "Trial": "trial", "tune": "tuning"}
_MODULES |= dict.fromkeys(("Choice", "Float", "Int", "Normal", "Ordinal"), "wire.space")


def __getattr__(name: str) -> object:
    if name in ("hyperopt", "sklearn"):
        return import_module(f"dialin.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'dialin' has no attribute {name!r}")
    return getattr(import_module(f"dialin.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
