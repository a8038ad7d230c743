"""Underfitting, a good fit, overfitting, and λ curing it.

Twenty points come from a parabola with noise of standard deviation 0.3, which is the lowest RMSE that any
model can reach on the 2,000 fresh test points. λ is as good as zero in the first three studies, and the
fourth chooses it by cross-validation.
"""

import tempfile
from pathlib import Path

import numpy as np
from common import arguments, figure, header, row, space

import dialin

NOISE, UNPENALIZED = 0.3, 1e-10
FITS = [
    (1, UNPENALIZED),
    (2, UNPENALIZED),
    (10, UNPENALIZED),
    (10, dialin.Float(1e-4, 100, log=True, points=25)),
]


def truth(x: np.ndarray) -> np.ndarray:
    return 2 * x**2 + 0.5 * x


def sample(path: Path, rows: int, rng: np.random.Generator) -> np.ndarray:
    x = rng.uniform(-1, 1, rows)
    points = np.column_stack([x, truth(x) + rng.normal(0, NOISE, rows)])
    np.savetxt(path, points, fmt="%.6f", delimiter=",", header="x,y", comments="")
    return points


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--plot", type=Path, default=Path("polynomial.svg"))
    options = parser.parse_args()
    rng, line = np.random.default_rng(options.seed), np.linspace(-1, 1, 201)
    drawing, panels = figure(len(FITS))
    header("Degree", "λ", "Training RMSE", "Validation RMSE", "Test RMSE")
    with dialin.Client() as client, tempfile.TemporaryDirectory() as folder:
        training, test = Path(folder, "training.csv"), Path(folder, "test.csv")
        points = sample(training, 20, rng)
        sample(test, 2000, rng)
        for (degree, strength), axes in zip(FITS, panels, strict=True):
            pinned = {"degree": dialin.Choice([degree]), "scaling": dialin.Choice(["standard"])}
            study = dialin.tune(
                training,
                target="y",
                test=test,
                models=["ridge"],
                space=pinned | space("ridge", {"lambda": strength}),
                strategy="grid",
                workers=options.workers or 1,
                seed=options.seed,
                client=client,
            )
            best, result = study.best, study.info.test
            assert result is not None
            chosen = "0" if strength is UNPENALIZED else f"{best.params['ridge.lambda']:.2g}"
            row(
                [
                    degree,
                    chosen,
                    *(f"{rmse:.3f}" for rmse in (best.metrics["train"], best.value, result.value)),
                ]
            )
            axes.plot(line, truth(line), ":", color="grey", label="truth")
            axes.plot(line, study.predict([{"x": x} for x in line.tolist()])["prediction"], label="fit")
            axes.plot(*points.T, "k.", label="training rows")
            axes.set(title=f"degree {degree}, λ = {chosen}: test RMSE {result.value:.2f}", ylim=(-1, 3.5))
    panels[0].legend()
    drawing.savefig(options.plot)


if __name__ == "__main__":
    main()
