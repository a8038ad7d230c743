"""Bayesian optimization: fit models to the history, and propose the point that they value most."""

from collections.abc import Iterator

import numpy as np

from dialin_server.search.acquisition import Acquisition
from dialin_server.search.axes import Floats, Mask
from dialin_server.search.candidates import Climber, filled, spread_out
from dialin_server.search.curves import Curves
from dialin_server.search.evidence import MODEL, Evidence, gather, in_branch
from dialin_server.search.models import Models
from dialin_server.search.records import Memo
from dialin_server.search.rules import Rules
from dialin_server.search.warm_start import WarmStart

START, WARM_START = 4, 2  # trials before the first model
LONGEST_START = 10  # a space with more branches gets a trial for each, up to this
RUNNING = 96  # the latest running trials, from which a proposal keeps away
LEADERS = 6
OFFERED = 256
HUDDLE, POLISHED = 3, 0.02  # so many best trials within this share of every range have found an optimum


class Bayesian:
    def __init__(self, curves: Curves, rules: Rules, warm: WarmStart) -> None:
        self.curves, self.history, self.rules, self.warm = curves, curves.history, rules, warm
        self.cube = self.history.cube

    def suggest(self, number: int, rng: np.random.Generator, memo: Memo) -> Iterator[Floats]:
        history = self.history
        finished, started = len(history.finished), len(history.finished) + len(history.pending)
        running, inherited = history.points(history.pending[-RUNNING:]), self.warm.leaders()
        if started < len(inherited):
            yield filled(inherited[started:], rng)
        start = WARM_START if self.warm else min(max(START, self.cube.branches), LONGEST_START)
        if started < start or finished < 2 or not history.ranked:
            yield spread_out(self.cube, np.vstack([history.points(history.finished[-32:]), running]), rng)
            return

        # Past the size of a model, two proposals in three refine the best region and one looks further.
        view = "close" if finished > MODEL and started % 3 else "wide"
        # Once the best branch is only being polished, the others get every second trial and a model of their own.
        shunned = self._polished_branch() if started % 2 == 0 else None
        view = view if shunned is None else "others"
        evidence = gather(self.curves, view == "close", self.curves.is_control(number), shunned, memo)
        # On a plateau a model knows nothing, and its doubt would only lead it to the corners.
        if evidence is None or _tied_share(evidence) > (0.5 if started % 2 else 0.99):
            return
        notes = memo[view] = dict(memo.get(view, {}))
        refit = finished - notes.get("fitted", 0) >= min(finished // 16 + 1, 4 if finished <= MODEL else 9)
        if refit:
            notes["fitted"] = finished
        # A smooth fit settles on the first good basin, so every third proposal allows for a rougher surface.
        wary = started % 3 == 1
        acquisition = Acquisition(evidence, Models(evidence, self.warm, notes, refit), running, wary, rng)
        leaders = filled(evidence.points[acquisition.ranking], rng)[:LEADERS]
        if self.warm:
            leaders = np.vstack([leaders, filled(inherited, rng)])
        climber = Climber(self.cube, evidence.region, self.rules, rng)

        def merit(points: Floats) -> Floats:
            merits = acquisition(points)
            return merits if shunned is None else np.where(in_branch(points, shunned), -np.inf, merits)

        yield climber.climb(merit, np.clip(leaders, 0, 1))[:OFFERED]

    def _polished_branch(self) -> Mask | None:
        """The active parameters of the best trial, if the few best trials all but coincide."""
        numbers = [number for _, _, number in self.history.ranked[:HUDDLE]]
        if (
            self.cube.branches == 1
            or len(numbers) < HUDDLE
            or len(self.history.records[numbers[0]].losses) > 1
        ):
            return None
        points = self.history.points(numbers)
        active: Mask = ~np.isnan(points[0])
        huddled = in_branch(points, active).all() and (np.ptp(points[:, active], axis=0) < POLISHED).all()
        return active if huddled else None


def _tied_share(evidence: Evidence) -> float:
    """The share of the scored trials that are feasible and have the best value of every objective."""
    best = evidence.losses[evidence.complete].min(axis=0)
    return float(((evidence.losses == best).all(axis=1) & evidence.feasible).sum() / evidence.scored.sum())
