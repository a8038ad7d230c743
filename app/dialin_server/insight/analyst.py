"""Works out a study's insight, and keeps it for as long as it holds."""

import threading
import time
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np

from dialin.wire.insight import Figure, Insight
from dialin_server.insight import sample as sampling
from dialin_server.insight import surface
from dialin_server.insight.advice import advise
from dialin_server.insight.figures import model, parameters, progress
from dialin_server.insight.sample import Sample
from dialin_server.store import studies
from dialin_server.studies.service import Service

TRUSTED = 0.25  # the share of variance that a surface must explain before it speaks of importance
KEPT_STUDIES = 8
REST = 30  # an open page on a busy study gets one part in this many of the server's time


@np.errstate(all="ignore")  # values near the ends of the floats overflow, and then show no pattern
def analyse(sample: Sample) -> Insight:
    fitted = surface.fit(sample.cube, sample.points, sample.values)
    trusted = fitted if fitted and fitted.explained > TRUSTED else None
    shares = zip(sample.cube.names, trusted.importance().tolist(), strict=True) if trusted else ()
    importance = {name: share for name, share in sorted(shares, key=lambda item: -item[1]) if share > 0}
    names = parameters.ranked(sample, importance)
    figures: list[Figure | None] = [
        progress.history(sample),
        progress.pareto(sample),
        parameters.importance(importance),
        model.capacity(sample),
        model.confusion(sample),
        model.residuals(sample),
        model.coefficients(sample),
        parameters.parallel(sample, names),
        parameters.contour(sample, trusted, names),
        progress.curves(sample),
        progress.timeline(sample),
        parameters.slices(sample, names),
    ]
    return Insight(
        advice=advise(sample, fitted, importance), importance=importance, figures=list(filter(None, figures))
    )


@dataclass(frozen=True)
class _Kept:
    revision: int
    good_until: float
    insight: Insight


class Analyst:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._kept: OrderedDict[int, _Kept] = OrderedDict()
        self._lock = threading.Lock()  # one analysis at a time, however many pages are open

    def insight(self, name: str, *, recent_will_do: bool = False) -> Insight:
        with self._lock:
            started = time.thread_time()
            with self._service.database.snapshot() as db:
                study = studies.get(db, name)
                kept = self._kept.get(study.id)
                may_lag = recent_will_do and study.state == "running"
                if kept and (
                    kept.revision == study.revision or (may_lag and time.monotonic() < kept.good_until)
                ):
                    return kept.insight
                sample = sampling.take(self._service, db, study)
            found = analyse(sample)
            self._kept[study.id] = _Kept(
                study.revision, time.monotonic() + REST * (time.thread_time() - started), found
            )
            self._kept.move_to_end(study.id)
            if len(self._kept) > KEPT_STUDIES:
                self._kept.popitem(last=False)
            return found
