"""What earlier studies suggest about this one. Only the order of their results is used."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from dialin_server.search import normal
from dialin_server.search.axes import Floats
from dialin_server.search.cube import Cube
from dialin_server.search.features import Features
from dialin_server.search.gaussian_process import GaussianProcess, Targets
from dialin_server.search.history import History
from dialin_server.search.records import Record

FIT_STEPS = 16
CARRIED = 0.7  # the share of what was learned about lengthscales that is expected to hold again


class WarmStart:
    """One model for each earlier study. How far to trust each is learned from this study's own trials."""

    def __init__(self, cube: Cube, earlier: Sequence[Sequence[Record]]) -> None:
        self.cube, self._earlier = cube, earlier

    def __bool__(self) -> bool:
        return bool(self._studies)

    def leaders(self) -> Floats:
        """The best point of each earlier study."""
        return np.array([best for _, _, best in self._studies]).reshape(-1, self.cube.dims)

    def stretch(self) -> Floats:
        """How much longer than usual to expect each log lengthscale: which parameters mattered before."""
        return np.asarray(CARRIED * np.mean([model.stretch for _, model, _ in self._studies], axis=0))

    def opinions(self, points: Floats) -> Floats:
        """(points, studies) predicted normal scores."""
        return np.column_stack([model.predict(features(points))[0] for features, model, _ in self._studies])

    @cached_property
    def _studies(self) -> list[tuple[Features, GaussianProcess, Floats]]:
        studies = []
        for records in self._earlier:
            history = History(self.cube)
            for record in records:
                if record.status == "complete" and record.params.keys() & self.cube.space.keys():
                    history.put(record)
            if not (numbers := history.sample(best=48, latest=0, spread=80)):
                continue
            points, losses = (
                history.points(numbers),
                np.array([history.records[n].losses[0] for n in numbers]),
            )
            ordered = np.sort(losses)
            shares = (np.searchsorted(ordered, losses) + np.searchsorted(ordered, losses, "right")) / 2
            shares /= len(losses)
            features = Features(self.cube, points)
            targets = Targets(normal.quantile(shares), shares**2 / 4)
            model = GaussianProcess(features, features(points), targets, None, FIT_STEPS)
            studies.append((features, model, points[model.fitted.argmin()]))
        return studies
