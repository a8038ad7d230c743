"""A hyperopt script. Only the import has changed, and `auto` has taken the place of `tpe`."""

from dialin.hyperopt import STATUS_OK, Trials, auto, fmin, hp, space_eval

space = hp.choice("shape", [("cone", hp.normal("tip", 1, 3)), ("bowl", hp.uniform("bottom", -10, 10))])


def objective(point):
    shape, x = point
    return {"status": STATUS_OK, "loss": abs(x) + 1 if shape == "cone" else (x - 3) ** 2}


best = fmin(objective, space, algo=auto.suggest, max_evals=40, trials=Trials(), verbose=False)
print(best, space_eval(space, best))
