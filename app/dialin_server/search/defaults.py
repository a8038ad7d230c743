"""The user's guesses, which are tried as soon as their parameters are active."""

from dialin.wire.base import Params, canonical
from dialin_server.search.cube import Cube
from dialin_server.search.records import Record


class Defaults:
    """Defaults under one condition are tried together, so each branch of a space starts from its own."""

    def __init__(self, cube: Cube) -> None:
        groups: dict[str, Params] = {}
        for name, parameter in cube.space.items():
            if parameter.has_default:
                groups.setdefault(canonical(parameter.when or {}), {})[name] = parameter.default
        self._groups = [(group, set[int]()) for group in groups.values()]  # each with the trials that ran it

    def put(self, record: Record) -> None:
        for group, trials in self._groups:
            ran = {name: record.params[name] for name in group if name in record.params}
            if record.status != "void" and ran == group:
                trials.add(record.number)
            else:
                trials.discard(record.number)

    def untried(self) -> Params:
        return {name: value for group, trials in self._groups if not trials for name, value in group.items()}
