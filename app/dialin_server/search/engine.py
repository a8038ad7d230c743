"""The search of one study: records in, proposals and pruning decisions out."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice

import numpy as np

from dialin.errors import InvalidSpace
from dialin.wire.base import Params
from dialin.wire.study import StudySpec
from dialin_server.search.axes import Floats
from dialin_server.search.bayesian import Bayesian
from dialin_server.search.cube import Cube
from dialin_server.search.curves import Curves
from dialin_server.search.defaults import Defaults
from dialin_server.search.grid import Grid
from dialin_server.search.history import History
from dialin_server.search.hyperopt_algorithms import Hyperopt
from dialin_server.search.pruners import Pruner
from dialin_server.search.records import Judgement, Memo, Proposal, Record
from dialin_server.search.rules import Rules
from dialin_server.search.strategy import Strategy
from dialin_server.search.warm_start import WarmStart

DRAWS = 32  # random points tried before the space is swept for what is left
DRAWS_UNDER_RULES = 512
MOST_REFUSED = 100_000  # combinations in a row that break a rule, after which a sweep gives up
REFUSED_AT_CREATION = 2_000


class Search:
    """The same records and memo give the same answers, however and whenever the records came."""

    def __init__(self, spec: StudySpec, earlier: Sequence[Sequence[Record]] = ()) -> None:
        assert spec.space is not None and spec.seed is not None
        self._seed, self._is_grid = spec.seed, spec.strategy == "grid"
        self._cube = Cube(spec.space)
        self._rules = Rules(self._cube, spec.rules)
        self._history = History(self._cube)
        self._defaults = Defaults(self._cube)
        curves = Curves(spec, self._history)
        self._pruner = Pruner(spec, curves)
        self._strategy: Strategy | None = None
        if spec.strategy in ("tpe", "anneal"):
            self._strategy = Hyperopt(self._history, anneal=spec.strategy == "anneal")
        elif spec.strategy in ("auto", "gp"):
            self._strategy = Bayesian(curves, self._rules, WarmStart(self._cube, earlier))
        if spec.rules or self._is_grid:
            self._check_searchable()

    def fill(self, records: Sequence[Record]) -> None:
        """Give a new search all its trials."""
        self._history.fill(records)
        for record in records:
            self._defaults.put(record)

    def record(self, record: Record) -> None:
        """Insert a trial, or replace the one with its number."""
        self._history.put(record)
        self._defaults.put(record)

    def propose(self, number: int, memo: Memo) -> Proposal | None:
        """A configuration that no trial has yet, or None if the space is exhausted."""
        rng, memo = np.random.default_rng([self._seed, number]), dict(memo)
        batches = self._strategy.suggest(number, rng, memo) if self._strategy else iter(())
        if self._rules.rules:
            batches = (self._rules.repair(self._cube.snap(batch), rng) for batch in batches)
        values = next(chain(self._fresh(batches), self._unguided(rng, memo)), None)
        if values is None:
            return None
        if defaults := self._defaults.untried():
            values = self._with_defaults(values, defaults, rng)
        return Proposal(self._cube.select(values), memo)

    def judge(self, number: int) -> Judgement:
        """Whether a running trial should stop, given its reports so far."""
        return self._pruner.judge(number)

    def _with_defaults(self, values: Params, defaults: Params, rng: np.random.Generator) -> Params:
        """`values` under the defaults. If that is taken or breaks a rule, other draws from its branch are tried."""
        branch = self._cube.select(values | defaults).keys()
        others = () if self._is_grid else map(self._cube.values, chain.from_iterable(self._draws(rng)))
        for other in chain([values], islice(others, DRAWS)):
            if self._cube.select(other | defaults).keys() == branch and self._is_open(other | defaults):
                return other | defaults
        return values

    def _check_searchable(self) -> None:
        drawn = self._fresh(self._draws(np.random.default_rng(0)))
        if not any(chain(drawn, self._sweep({}, patience=REFUSED_AT_CREATION))):
            raise InvalidSpace("rules: found no configuration that obeys them all. Loosen a rule or a range.")
        if self._is_grid and not any(self._sweep({})):
            raise InvalidSpace(
                "rules: found no point of the grid that obeys them all. Raise points or set a step."
            )

    def _is_open(self, values: Params) -> bool:
        params = self._cube.select(values)
        return not self._history.has(params) and self._rules.allow(params)

    def _fresh(self, batches: Iterator[Floats]) -> Iterator[Params]:
        for batch in batches:
            yield from filter(self._is_open, map(self._cube.values, batch))

    def _unguided(self, rng: np.random.Generator, memo: Memo) -> Iterator[Params]:
        if not self._is_grid:
            yield from self._fresh(self._draws(rng))
        yield from self._sweep(memo)

    def _draws(self, rng: np.random.Generator) -> Iterator[Floats]:
        cube = self._cube
        if self._rules.rules:
            points = cube.snap(cube.draw(rng.random((DRAWS_UNDER_RULES, cube.dims))))
            yield points[self._rules.hold(points)][:DRAWS]
            yield self._rules.repair(points, rng, rounds=40)[: 4 * DRAWS]
        else:
            yield cube.draw(rng.random((DRAWS, cube.dims)))

    @cached_property
    def _grid(self) -> Grid:
        return Grid(self._cube, coarse=self._is_grid)

    def _sweep(self, memo: Memo, patience: int = MOST_REFUSED) -> Iterator[Params]:
        """The free combinations in the grid's order. The memo says how far all were taken."""
        reached, voids = memo.get("swept", (0, 0))
        refused = 0
        for position, values in self._grid.walk(reached if voids == self._history.voids else 0):
            params = self._cube.select(values)
            refused = 0 if self._rules.allow(params) else refused + 1
            if refused > patience:
                return
            if not refused and not self._history.has(params):
                memo["swept"] = [position, self._history.voids]
                yield values
