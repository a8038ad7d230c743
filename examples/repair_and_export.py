"""Mends a study whose range was too narrow and which was told a wrong result, then moves it."""

import dialin


def objective(trial):
    return (trial.params["x"] - 3) ** 2


with dialin.Client() as client:
    study = client.create_study("too-narrow", space={"x": dialin.Float(0, 1)}, max_trials=12)
    study.optimize(objective)
    wrong = study.add({"x": 0.2}, -1.0)

    study.void(wrong.number)
    study.update(space={"x": dialin.Float(0, 5)}, max_trials=20)
    study.enqueue({"x": 4.0})
    study.optimize(objective)
    print(study.best.params)

    exported = study.export("too-narrow.json")
    study.delete()
    print(client.import_study(exported).info.counts)
