"""Advice on a task's model: whether it learned, overfits or underfits, and how far its test score holds."""

from collections.abc import Iterator

from dialin.wire.insight import Advice
from dialin.wire.task import Outcome
from dialin.wording import listed, number
from dialin_server.insight.sample import Sample

LARGE_GAP = 0.3  # of what training gained over the trivial predictor, the share that validation does not show
WEAK_FIT = 0.25  # of the way from the trivial predictor to a perfect one


def about_the_model(sample: Sample) -> Iterator[Advice]:
    test = sample.info.test
    if test and not test.learned and _promising(sample, test):
        text = (
            f"The model ({number(test.value)}) is ahead of a trivial predictor ({number(test.baseline)}), "
            "clearly so in validation, but the test rows are too few to rule out chance. More rows would settle it."
        )
        yield Advice(kind="unproven", text=text)
    elif test and not test.learned:
        text = (
            f"Nothing was learned: on the test rows the model ({number(test.value)}) is no better than a trivial "
            f"predictor ({number(test.baseline)}), within chance. Look for better features or more rows."
        )
        yield Advice(kind="nothing_learned", text=text)
    yield from _fit(sample)
    if test and test.times_scored > 1:
        text = (
            f"The test rows have been scored {test.times_scored} times, as the study was extended. "
            "Each look makes the test score a little more hopeful than the truth."
        )
        yield Advice(kind="test_reused", text=text)
    if test and test.refitted:
        yield Advice(
            kind="refitted", text="The delivered model was refitted on all rows after it was scored."
        )


def _promising(sample: Sample, test: Outcome) -> bool:
    """Three standard errors, since the best of many validation scores is lucky by about two."""
    best = sample.info.best
    if best is None or best.value is None or not {"baseline", "std_error"} <= best.metrics.keys():
        return False
    lead = sample.sign * (best.metrics["baseline"] - best.value)
    return lead > 3 * best.metrics["std_error"] and sample.sign * (test.baseline - test.value) > lead / 4


def knobs(sample: Sample) -> dict[str, int]:
    """The best trial's parameters that make it more (+1) or less (−1) flexible, its model's own first."""
    best, plan = sample.info.best, sample.info.plan
    if best is None or plan is None:
        return {}
    names = [name for name in plan.capacity if name in best.params and name in sample.cube.space]
    names.sort(key=lambda name: not name.startswith(f"{best.params.get('model')}."))
    return {name: plan.capacity[name] for name in names}


def _fit(sample: Sample) -> Iterator[Advice]:
    info = sample.info
    best, plan = info.best, info.plan
    if best is None or best.value is None or plan is None or not {"train", "baseline"} <= best.metrics.keys():
        return
    perfect = 0.0 if info.direction == "minimize" else 1.0
    train, validation, trivial = (
        abs(x - perfect) for x in (best.metrics["train"], best.value, best.metrics["baseline"])
    )
    trained = number(round(best.metrics["train"], 12), 3)
    scores = f"{plan.metric} is {trained} in training and {number(best.value, 3)} in validation"
    gap = validation - train
    if gap > max(LARGE_GAP * (trivial - train), 0.1 * trivial, 2 * best.metrics.get("std_error", 0)):
        turns = _turns(sample, -1)
        text = f"This model overfits (high variance): {scores}. More rows would help most{_or(turns)}."
        yield Advice(kind="overfitting", text=text, parameters=list(turns))
    elif train > (1 - WEAK_FIT) * trivial:
        turns = _turns(sample, +1)
        text = (
            f"This model underfits (high bias), or the target is mostly noise: {scores}, against "
            f"{number(best.metrics['baseline'], 3)} for a trivial predictor. Try better features or other models"
            f"{_or(turns)}."
        )
        yield Advice(kind="underfitting", text=text, parameters=list(turns))


def _turns(sample: Sample, flexibility: int) -> dict[str, str]:
    """Which way to turn each knob for more (+1) or less (−1) flexibility, among those that can go that way."""
    found, cube = {}, sample.cube
    for name, way in knobs(sample).items():
        value, lowest = sample.complete[0].params[name], cube.axes[cube.column[name]].decode(0.0)
        if type(value) in (int, float) and (way == flexibility or value != lowest or value not in (0, 1)):
            found[name] = "raise" if way == flexibility else "lower"
    return dict(list(found.items())[:3])


def _or(turns: dict[str, str]) -> str:
    return "; or " + listed([f"{turn} {name}" for name, turn in turns.items()], "or") if turns else ""
