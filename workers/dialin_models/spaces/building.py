"""A task's one conditional space: the family, its parameters and the preprocessing, with a user's overrides."""

from collections.abc import Mapping, Sequence
from typing import Any

from dialin.errors import InvalidSpace
from dialin.wire.base import Params, canonical
from dialin.wire.space import (
    Choice,
    Int,
    Listed,
    Parameter,
    check_space,
)
from dialin_models import registry
from dialin_models.reading.matching import listed
from dialin_models.spaces.defaults import (
    SHARED,
    SHARED_CAPACITY,
    encoded_roles,
    plain_shape,
    shared_condition,
    shared_space,
)
from dialin_models.task.job import Job


class SearchSpace:
    """`parameters` is the space; the rest is what planning says about it."""

    def __init__(self, job: Job, models: Sequence[str], overrides: Mapping[str, Parameter]) -> None:
        self.job, self.models, self.overrides = job, list(models), overrides
        self.parameters: dict[str, Parameter] = {"model": overrides.get("model") or Choice(values=models)}
        self.capacity = dict(SHARED_CAPACITY)
        self._known = {"model", *SHARED}
        self._idle: dict[str, object] = {}  # overrides whose condition cannot hold
        shape, shared = plain_shape(job), shared_space(job, models)
        for name in SHARED:
            if name in overrides:
                when = overrides[name].when or shared_condition(name, models)
                self.parameters[name] = overrides[name].model_copy(update={"when": when})
            elif name in shared:
                self.parameters[name] = shared[name]
        for model in models:
            family = registry.family(model)
            self._add(model, family.space(shape), family.fixed(shape), family.CAPACITY, {"model": [model]})
        for role in encoded_roles(job):
            encoder, optional = registry.encoder(role), role == "text" and "use_text" in self.parameters
            if not optional or self.parameters["use_text"].contains(True):
                gate = {"use_text": [True]} if optional else {}
                self._add(
                    role, encoder.space(shape, job.sources), encoder.fixed(shape), encoder.CAPACITY, gate
                )
        if unknown := [name for name in overrides if name not in self._known]:
            names = sorted(name for name in self._known if "." in name or name in SHARED)
            raise InvalidSpace(
                f"--space: no model that is searched has {unknown[0]!r}. They have: {listed(names, 80)}."
            )
        for name in self._idle.keys() - self.parameters.keys():
            raise InvalidSpace(
                f"--space: {name} is used only when {self._idle[name]}. Add that to the space."
            )
        self.capacity = {name: sign for name, sign in self.capacity.items() if name in self.parameters}
        try:
            check_space(self.parameters)
        except ValueError as error:
            raise InvalidSpace(str(error)) from None

    def _add(
        self,
        owner: str,
        space: Mapping[str, Parameter],
        fixed: Params,
        capacity: Mapping[str, int],
        gate: Mapping[str, list[Any]],
    ) -> None:
        """Add one family's or encoder's parameters. An override under a short name serves all that have it."""

        def full(short: str) -> str:
            named = f"{owner}.{short}"
            return short if short in self.overrides and named not in self.overrides else named

        shorts = [*(short for short in fixed if short not in space), *space]  # conditions name earlier ones
        for short in shorts:
            self._known |= {short, f"{owner}.{short}"}
            name, when = full(short), dict(gate)
            given = self.overrides.get(name)
            for parent, values in (space[short].when or {} if short in space else {}).items():
                if full(parent) in self.parameters:
                    when[full(parent)] = [
                        value for value in values if self.parameters[full(parent)].contains(value)
                    ]
                elif fixed.get(parent) not in values:
                    when[full(parent)] = []
            if not all(when.values()) and given is not None:
                self._idle[name] = space[short].when
            if not all(when.values()) or (parameter := given or space.get(short)) is None:
                continue
            if given is not None:
                own = {
                    full(parent) if parent in shorts else parent: values
                    for parent, values in (given.when or {}).items()
                }
                when |= own
                if name in self.parameters:  # a short name that an earlier family has too
                    earlier = self.parameters[name].when or {}
                    when = {
                        parent: _union(earlier[parent], when[parent]) for parent in when if parent in earlier
                    }
            self.parameters[name] = parameter.model_copy(update={"when": when or None})
            if short in capacity:
                self.capacity[name] = capacity[short]

    def steps_per_fold(self) -> int:
        limits = [1]
        for model in self.models:
            parameter = self.parameters.get(f"{model}.epochs") or self.parameters.get("epochs")
            if parameter is None:
                limits.append(registry.family(model).fixed(plain_shape(self.job)).get("epochs", 1))
            elif isinstance(parameter, Int | Listed):
                limits += [parameter.high] if isinstance(parameter, Int) else parameter.values
            else:
                limits.append(0)
        if not all(type(limit) is int and 1 <= limit <= 100_000 for limit in limits):
            raise InvalidSpace("--space: epochs must be whole numbers from 1 to 100,000.")
        return max(limits)


def _union(one: list[Any], other: list[Any]) -> list[Any]:
    return list({canonical(value): value for value in one + other}.values())
