"""Whatever a study holds, its advice, pages, report and exports come without an error."""

import random

import pytest

from dialin import Choice, Float, Int, Normal, Ordinal
from tests.support.processes import checked

X = {"x": Float(0, 1), "y": Float(1e-9, 1, log=True)}
MIXED = {
    "list": Choice([[1, 2], {"a": None}, None, ""]),
    "word": Ordinal(["low", "high"]),
    "one": Int(3, 3),
    "normal": Normal(0, 1, log=True, step=0.5),
    "wide": Float(-1e300, 1e300),
    "zero": Float(0, 8, log=True, step=1, when={"word": ["high"]}),
}
RNG = random.Random(0)
CASES = {
    "empty": (X, 0, None),
    "one trial": (X, 1, lambda params: 0.0),
    "ties": (X, 30, lambda params: 1.0),
    "only failures": (X, 5, lambda params: float("nan")),
    "extremes": (X, 30, lambda params: RNG.choice([1.7e308, -1.7e308, 5e-324, 0.0, params["x"]])),
    "one blow-up": (X, 30, lambda params: 1e300 if params["x"] > 0.9 else params["x"]),
    "every type": (MIXED, 40, lambda params: params["normal"] + params.get("zero", 3)),
    "many parameters": ({f"x{i}": Float(0, 1) for i in range(150)}, 25, lambda params: params["x0"]),
}


@pytest.mark.parametrize("case", CASES)
def test_every_view_answers(sqlite_server, client, name, case):
    space, trials, function = CASES[case]
    study = client.create_study(name, space, strategy="random", pruner="none", seed=0)
    for _ in range(trials):
        trial = study.ask()
        value = function(trial.params)
        trial.tell(value)
    with sqlite_server.http() as http:

        def look():
            checked(http.get(f"/studies/{name}/insight"))
            paths = [
                f"/v1/studies/{name}/{view}" for view in ("pareto", "report", "export", "export?format=csv")
            ]
            paths += [f"/studies/{name}?sort=params.{next(iter(space))}", f"/compare?study={name}", "/"]
            for path in paths + [f"/studies/{name}/trials/0"] * bool(trials):
                assert http.get(path).status_code == 200, (path, sqlite_server.log.read_text()[-2000:])

        look()
        first, last = next(iter(space)), list(space)[-1]
        study.update(space={first: Choice(["changed", 0]), last: None, "added": Int(0, 5)})
        study.add({"added": "stray"}, -1)
        study.ask()
        look()
