"""A hyperopt space as a Dialin space, and hyperopt's `vals` as `params` and back."""

import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from hyperopt import pyll

from dialin.errors import InvalidSpace
from dialin.wire.base import Params, canonical
from dialin.wire.space import Choice, Float, Int, Normal, Parameter

MOST_UNORDERED = 100  # hp.randint has no order, but beyond this a range serves the search better than choices
Branch = tuple[str, int] | None  # the innermost choice and option around a node


@dataclass(frozen=True)
class Translation:
    expression: Any
    space: dict[str, Parameter]
    options: dict[str, list[Any]]  # of each choice: its values if they are plain, else their indices

    def params(self, vals: dict[str, list[Any]]) -> Params:
        given = {label: found[0] for label, found in vals.items() if len(found)}
        return {
            label: self.options[label][int(value)]
            if label in self.options
            else self.space[label].typed(float(value))
            for label, value in given.items()
        }

    def vals(self, params: Params) -> dict[str, list[Any]]:
        """As hyperopt keeps them: choices as indices, and an empty list for what is not in use."""
        values = {
            label: list(map(canonical, self.options[label])).index(canonical(value))
            if label in self.options
            else value
            for label, value in params.items()
        }
        used = {
            node.arg["label"].obj
            for node, _ in _walk(self.expression, values)
            if node.name == "hyperopt_param"
        }
        return {label: [values[label]] if label in used and label in values else [] for label in self.space}


def translate(expression: Any) -> Translation:
    nodes: dict[str, Any] = {}
    branches: dict[str, set[Branch]] = defaultdict(set)
    options: dict[str, list[Any]] = {}
    for node, branch in _walk(expression, None):
        if node.name == "hyperopt_param":
            nodes[node.arg["label"].obj] = node.arg["obj"]
            branches[node.arg["label"].obj].add(branch)
        elif label := _chooser(node):
            options[label] = _plain_values(node.pos_args[1:])
    space = {}
    for label in sorted(nodes):
        when = _condition(branches[label], options)
        try:
            space[label] = _parameter(nodes[label], options.get(label)).model_copy(update={"when": when})
        except InvalidSpace as error:
            raise InvalidSpace(f"{label}: {error}") from None
    return Translation(expression, space, options)


def _chooser(node: Any) -> str | None:
    """The label of the hp.choice or hp.pchoice that this node is."""
    if node.name == "switch" and node.pos_args[0].name == "hyperopt_param":
        return str(node.pos_args[0].arg["label"].obj)
    return None


def _walk(expression: Any, chosen: Params | None) -> list[tuple[Any, Branch]]:
    """Each node with the branch around it: all of them, or only those on the `chosen` branches."""
    found: list[tuple[Any, Branch]] = [(expression, None)]
    seen = set(found)
    for node, branch in found:
        label = _chooser(node)
        inputs: list[tuple[Any, Branch]] = [(inner, branch) for inner in node.inputs()]
        if label:
            taken = [
                (i, inner)
                for i, inner in enumerate(node.pos_args[1:])
                if chosen is None or chosen.get(label) == i
            ]
            inputs = [inputs[0], *((inner, (label, i)) for i, inner in taken)]
        fresh = [item for item in dict.fromkeys(inputs) if item not in seen]
        seen.update(fresh)
        found.extend(fresh)
    return found


def _plain_values(options: list[Any]) -> list[Any]:
    with suppress(InvalidSpace):
        if all(isinstance(option, pyll.Literal) for option in options):
            return Choice([option.obj for option in options]).values
    return list(range(len(options)))


def _condition(branches: set[Branch], options: dict[str, list[Any]]) -> dict[str, list[Any]] | None:
    """A parameter that several different choices lead to is always drawn, and used only where it is needed."""
    inside = sorted(branch for branch in branches if branch)
    if None in branches or len({label for label, _ in inside}) != 1:
        return None
    return {inside[0][0]: [options[label][index] for label, index in inside]}


def _parameter(node: Any, options: list[Any] | None) -> Parameter:
    if any(inner.name == "hyperopt_param" for inner in pyll.dfs(node)):
        raise InvalidSpace("its range depends on another parameter. Draw a share from 0 to 1, and scale it.")
    given = {name: pyll.rec_eval(value) for name, value in node.arg.items() if isinstance(value, pyll.Apply)}
    kind, log = node.name.removeprefix("q").removeprefix("log"), "log" in node.name
    step = float(given["q"]) if "q" in given else None
    if options is not None:
        return Choice(options, weights=[float(p) for p in given["p"]] if kind == "categorical" else None)
    if kind == "randint":
        values = (
            range(int(given["low"]))
            if given.get("high") is None
            else range(int(given["low"]), int(given["high"]))
        )
        return Choice(values) if len(values) <= MOST_UNORDERED else Int(values[0], values[-1])
    if kind == "normal":
        return Normal(float(given["mu"]), float(given["sigma"]), log=log, step=step)
    if kind != "uniform":
        raise InvalidSpace(f"Dialin has no distribution like {node.name}.")
    low, high = (math.exp(given[end]) if log else float(given[end]) for end in ("low", "high"))
    if step:  # hyperopt rounds each draw to a multiple of q
        low, high = (float(round(end / step) * Decimal(repr(step))) for end in (low, high))
    return Float(low, high, log=log, step=step)
