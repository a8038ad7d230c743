"""Bayesian optimization: fit models to the history, and propose the point that they value most."""

from collections.abc import Iterator

import numpy as np

from dialin_server.search.acquisition import Acquisition
from dialin_server.search.axes import Floats
from dialin_server.search.candidates import Climber, filled, spread_out
from dialin_server.search.curves import Curves
from dialin_server.search.evidence import MODEL, gather
from dialin_server.search.records import Memo
from dialin_server.search.rules import Rules
from dialin_server.search.warm_start import WarmStart

START, LONGEST_START = 5, 10  # trials before the first model; a space with more branches gets one for each
RUNNING = 96  # the latest running trials, from which a proposal keeps away
LEADERS = 6
OFFERED = 256


class Bayesian:
    def __init__(self, curves: Curves, rules: Rules, warm: WarmStart) -> None:
        self.curves, self.history, self.rules, self.warm = curves, curves.history, rules, warm
        self.cube = self.history.cube

    def suggest(self, number: int, rng: np.random.Generator, memo: Memo) -> Iterator[Floats]:
        history = self.history
        finished, started = len(history.finished), len(history.finished) + len(history.pending)
        running = history.points(history.pending[-RUNNING:])
        if started < len(self.warm.leaders()):
            yield filled(self.warm.leaders()[started:], rng)
        start = 2 if self.warm else min(max(START, self.cube.branches), LONGEST_START)
        if started < start or finished < 2 or not history.ranked:
            yield spread_out(self.cube, np.vstack([history.points(history.finished[-32:]), running]), rng)
            return

        # Past the size of a model, two proposals in three refine the best region and one looks further.
        view = "close" if finished > MODEL and started % 3 else "wide"
        control = self.curves.is_control(number)
        evidence = gather(self.curves, view == "close", control, memo)
        if not evidence.having("complete").any():
            return
        scores = evidence.first[~np.isnan(evidence.first)]
        if len(history.records[history.ranked[0][2]].losses) == 1 and history.ranked[0][0] == 0:
            # On a plateau a model knows nothing, and its doubt would only lead it to the corners.
            if np.mean(scores == scores.min()) > (0.5 if started % 2 else 0.99):
                return
        wary = started % 3 == 1
        notes = memo[view] = dict(memo.get(view, {}))
        refit = finished - notes.get("fitted", -finished) >= (
            1 if finished < 16 else 2 if finished < 48 else 4 if finished <= MODEL else 9
        )
        if refit:
            notes["fitted"] = finished
        acquisition = Acquisition(evidence, running, self.warm, notes, refit, wary, rng)
        leaders = filled(evidence.points[acquisition.ranking()], rng)[:LEADERS]
        if self.warm:
            leaders = np.vstack([leaders, filled(self.warm.leaders(), rng)])
        yield Climber(self.cube, evidence.region, self.rules, rng).climb(acquisition, np.clip(leaders, 0, 1))[
            :OFFERED
        ]
