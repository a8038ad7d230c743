"""Where to look: an even start, and the maximum of an acquisition function."""

from collections.abc import Callable

import numpy as np

from dialin_server.search.axes import Floats
from dialin_server.search.cube import Box, Cube
from dialin_server.search.rules import Rules

ANYWHERE = 64  # candidates drawn from the whole box
BROOD = 112  # mutations in each round of refinement, and twice that of the best trials
REFINEMENTS = (0.2, 0.1, 0.04)  # the size of their steps
PARENTS = 6
CENTRAL = 0.3  # the width of the middle part of each range, where the second trial goes


def spread_out(cube: Cube, seen: Floats, rng: np.random.Generator) -> Floats:
    """A point that, like one of a Latin hypercube, is far from the seen ones along each axis by itself."""
    draws = cube.snap(cube.draw(rng.random((32, cube.dims))))
    gaps = np.nan_to_num(np.abs(draws[:, None] - seen), nan=1.0)  # (draws, seen, dims)
    merit = np.where(cube.ordered, gaps.min(axis=1, initial=1.0), -(gaps == 0).sum(axis=1))
    merit[4:, cube.ordered] = -np.inf  # the best of many would always be an end of the range
    merit[1:, cube.informed] = -np.inf
    point = draws[merit.argmax(axis=0), np.arange(cube.dims)]
    if len(seen) == 1:  # the middle is the point nearest to all others, which counts in many dimensions
        point = np.where(cube.ordered, 0.5 + CENTRAL * (point - 0.5), point)
    return np.asarray(point[None])


def filled(points: Floats, rng: np.random.Generator) -> Floats:
    """Points, best first, with each NaN replaced by the best point's value that has one, or else at random."""
    known = ~np.isnan(points)
    best = points[known.argmax(axis=0), np.arange(points.shape[1])]
    return np.where(known, points, np.where(np.isnan(best), rng.random(points.shape), best))


class Climber:
    """Maximizes a function of masked points by mutation, which suits mixed and conditional spaces alike."""

    def __init__(self, cube: Cube, box: Box, rules: Rules, rng: np.random.Generator) -> None:
        self.cube, self.rules, self.rng = cube, rules, rng
        self.low, self.high = box

    def climb(self, merit: Callable[[Floats], Floats], leaders: Floats) -> Floats:
        """All the candidates tried, best first. `leaders` are where the search starts, best first."""
        cube, rng = self.cube, self.rng
        anywhere = self.low + (self.high - self.low) * cube.draw(rng.random((ANYWHERE, cube.dims)))
        parents = leaders[(rng.random(2 * BROOD) ** 2 * len(leaders)).astype(int)]
        points = self._legal(np.vstack([anywhere, self._mutate(parents, 0.3)]))
        merits = merit(cube.masked(points))
        for step in REFINEMENTS if len(points) else ():
            best = np.argsort(-merits)[:PARENTS]
            brood = self._legal(self._mutate(points[rng.choice(best, BROOD)], step))
            points, merits = np.vstack([points, brood]), np.append(merits, merit(cube.masked(brood)))
        order = np.argsort(-merits)
        return points[order[merits[order] > -np.inf]]

    def _legal(self, points: Floats) -> Floats:
        points = self.cube.snap(np.minimum(np.maximum(points, self.low), self.high))
        return self.rules.repair(points, self.rng, rounds=2)

    def _mutate(self, points: Floats, step: float) -> Floats:
        """Change one active parameter of each point, and a random share of its others."""
        cube, rng, count = self.cube, self.rng, len(points)
        chance = rng.random(points.shape)
        changed = chance < rng.uniform(0, 0.6, (count, 1))
        changed[np.arange(count), (chance - cube.active(points)).argmin(axis=1)] = True
        moves = rng.standard_normal(points.shape) * (step * np.exp(rng.uniform(-1.5, 0.5, (count, 1))))
        moved = points + moves * (self.high - self.low) + np.sign(moves) * 0.6 * cube.cell
        moved[:, ~cube.ordered] = rng.random((count, np.count_nonzero(~cube.ordered)))
        return np.where(changed, moved, points)
