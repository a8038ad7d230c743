"""Dialin's default strategy, named as hyperopt names its algorithms."""

from typing import Any

from dialin.errors import InvalidRequest


def suggest(new_ids: list[int], domain: Any, trials: Any, seed: int) -> list[dict[str, Any]]:
    """Pass this as `algo`. The suggestions then come from the server, so it is never called."""
    raise InvalidRequest("auto.suggest works only as the algo of dialin.hyperopt.fmin.")
