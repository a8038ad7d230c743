"""An exact Gaussian process for standardized targets.

    k(x, x') = a · Matérn₅/₂(‖(x − x') / ℓ‖) + b · Σⱼ (ℓ̄ⱼ / ℓⱼ)² φⱼ(xⱼ)ᵀφⱼ(x'ⱼ) / d

The second term gives each parameter a main effect, which is learned from every trial however far away it is.
One lengthscale ℓⱼ sets a parameter's weight in both terms. Only NumPy is used: importing SciPy's linear
algebra would cost the first ask more than a hundred suggestions do.
"""

from dataclasses import dataclass

import numpy as np

from dialin_server.search.axes import Floats
from dialin_server.search.features import Features, Rows

# Log-normal priors, as (median, standard deviation of the logarithm).
LENGTHSCALE = 0.4, 0.7  # times the root of the number of active parameters; twice that for a choice
AMPLITUDE = 0.5, 0.5  # a and b
NOISE = 0.004, 2.0
ROUGHNESS = 1.0, 0.6  # the noise of the roughest target, on top of NOISE
WARY = (-0.7, 0.0, 0.0, -2.0, -3.0)  # added to every lengthscale and to the other settings
JITTER = 1e-7


@dataclass(frozen=True)
class Targets:
    values: Floats  # (n,)
    roughness: Floats | float = 0.0  # from 0 to 1: how little a target needs to be fitted exactly
    variance: Floats | float = 0.0  # known uncertainty


class GaussianProcess:
    """`settings` holds the logarithms of each ℓⱼ, then of a, b, the noise and the roughness."""

    def __init__(
        self,
        features: Features,
        rows: Rows,
        targets: Targets,
        settings: list[float] | None,
        steps: int,
        *,
        stretch: Floats | None = None,
        wary: bool = False,
    ) -> None:
        """Fit for some `steps`, from `settings` or else from the prior.

        `stretch` comes from earlier studies and is added to the prior's log lengthscales. With it, the rows'
        hints are used too. A `wary` model predicts with shorter lengthscales and less noise than it fitted.
        """
        cube = features.cube
        self._features, self._targets, self._dims = features, targets, cube.dims
        # The hints are linear terms whose weights have a prior deviation of 1, and these means.
        self._hints = 0 if stretch is None else rows.hints.shape[1]
        self._trust = np.full(self._hints, max(self._hints, 1) ** -0.5)
        self._usual = np.log(LENGTHSCALE[0] * np.sqrt(cube.company) * np.where(cube.ordered, 1, 2))
        medians, spreads = zip(AMPLITUDE, AMPLITUDE, NOISE, ROUGHNESS, strict=True)
        self._centre = np.append(self._usual + (0 if stretch is None else stretch), np.log(medians))
        self._spread = np.append(np.full(cube.dims, LENGTHSCALE[1]), spreads)
        self.settings = self._fit(rows, self._centre if settings is None else np.array(settings), steps)
        self.stretch = self.settings[: cube.dims] - self._usual

        self._adopt(self.settings + wary * np.append(np.full(cube.dims, WARY[0]), WARY[1:]))
        self._place, self._effects = self._scaled(rows)
        self._whiten = _inverse_root(self._between(self._place, self._effects), self._noise)
        self._white = self._whiten @ (targets.values - self._prior_mean(rows))
        self.fitted = targets.values - self._noise * (self._white @ self._whiten)

    def predict(self, rows: Rows) -> tuple[Floats, Floats]:
        """The mean and standard deviation of the noiseless function."""
        place, effects = self._scaled(rows)
        white = self._between(place, effects) @ self._whiten.T
        variance = self._amplitude + _squares(effects) - _squares(white)
        return self._prior_mean(rows) + white @ self._white, np.sqrt(np.maximum(variance, 1e-12))

    def distances(self, rows: Rows) -> Floats:
        """(rows, observations) squared distances, in lengthscales."""
        return squared_distances(rows.place * self._place_scale, self._place)

    def believe(self, rows: Rows, at_least: float) -> Floats:
        """Take the predictions at `rows` as observed, though no lower than `at_least`, and return them."""
        place, effects = self._scaled(rows)
        white = self._between(place, effects) @ self._whiten.T
        mean = self._prior_mean(rows) + white @ self._white
        left = self._amplitude * _matern(place, place)[0] + effects @ effects.T - white @ white.T
        raised = np.maximum(at_least - mean, 0)
        corner = _inverse_root(
            left, 100 * JITTER + np.where(raised > 0, self._noise.min() + raised**2 / 4, 0)
        )
        blank = np.zeros((len(self._white), len(rows)))
        self._whiten = np.block([[self._whiten, blank], [-corner @ white @ self._whiten, corner]])
        self._white = np.append(self._white, corner @ raised)
        self._place, self._effects = np.vstack([self._place, place]), np.vstack([self._effects, effects])
        return np.asarray(mean + raised)

    def _adopt(self, settings: Floats) -> None:
        dims, features, targets = self._dims, self._features, self._targets
        self._amplitude, additive, self._even_noise, roughness = np.exp(settings[dims:])
        relevance = np.exp(self._usual - settings[:dims]) * np.sqrt(additive / features.cube.company)
        self._place_scale = np.exp(-settings[:dims])[features.place_owner]
        self._effect_scale = relevance[features.effect_owner]
        self._rough_noise = roughness * targets.roughness * np.ones(len(targets.values))
        self._noise = self._even_noise + self._rough_noise + targets.variance + JITTER

    def _prior_mean(self, rows: Rows) -> Floats:
        return np.asarray(rows.hints[:, : self._hints] @ self._trust)

    def _scaled(self, rows: Rows) -> tuple[Floats, Floats]:
        return rows.place * self._place_scale, np.hstack(
            [rows.effects * self._effect_scale, rows.hints[:, : self._hints]]
        )

    def _between(self, place: Floats, effects: Floats) -> Floats:
        return np.asarray(self._amplitude * _matern(place, self._place)[0] + effects @ self._effects.T)

    def _fit(self, rows: Rows, settings: Floats, steps: int) -> Floats:
        """Climb the posterior by Rprop, which needs no line search and gains from even a few warm steps."""
        stride, last = 0.2 * self._spread, np.zeros_like(settings)
        for _ in range(steps):
            direction = np.sign(self._gradient(rows, settings))
            stride = stride * np.where(direction * last > 0, 1.3, np.where(direction * last < 0, 0.5, 1))
            settings = self._centre + np.clip(
                settings + stride * direction - self._centre, -6 * self._spread, 6 * self._spread
            )
            last = direction
        return settings

    def _gradient(self, rows: Rows, settings: Floats) -> Floats:
        """Of the log posterior. For the likelihood it is ½ tr((ααᵀ − K⁻¹) ∂K), with α = K⁻¹y."""
        self._adopt(settings)
        place, effects = self._scaled(rows)
        matern, slope = _matern(place, place, with_slope=True)
        whiten = _inverse_root(self._amplitude * matern + effects @ effects.T, self._noise)
        inverse = whiten.T @ whiten
        alpha = inverse @ (self._targets.values - self._prior_mean(rows))
        weights = alpha[:, None] * alpha - inverse
        slope *= weights
        by_place = self._amplitude * (slope.sum(axis=1) @ place**2 - (place * (slope @ place)).sum(axis=0))
        by_effect = (effects * (weights @ effects)).sum(axis=0)[: len(self._effect_scale)]
        by_length = np.bincount(self._features.place_owner, by_place, self._dims)
        by_length = by_length - np.bincount(self._features.effect_owner, by_effect, self._dims)
        others = [
            self._amplitude * np.vdot(weights, matern),
            by_effect.sum(),
            self._even_noise * weights.trace(),
            weights.diagonal() @ self._rough_noise,
        ]
        likelihood = np.append(by_length, 0.5 * np.array(others))
        return np.asarray(likelihood - (settings - self._centre) / self._spread**2)


def squared_distances(these: Floats, those: Floats) -> Floats:
    squares = these @ (-2 * those.T)
    squares += _squares(these)[:, None]
    squares += _squares(those)
    return np.maximum(squares, 0, out=squares)


def _squares(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def _matern(these: Floats, those: Floats, with_slope: bool = False) -> tuple[Floats, Floats]:
    """The kernel, and if asked −2 times its derivative by the squared distance."""
    r = np.sqrt(5 * squared_distances(these, those))
    decay = np.exp(-r)
    return (1 + r * (1 + r / 3)) * decay, 5 / 3 * (1 + r) * decay if with_slope else decay


def _inverse_root(covariance: Floats, noise: Floats) -> Floats:
    """L⁻¹, where LLᵀ is the covariance plus the noise. Adds more noise if rounding has made it indefinite."""
    while True:
        try:
            return _invert_lower(np.asarray(np.linalg.cholesky(covariance + np.diag(noise))))
        except np.linalg.LinAlgError:
            noise = noise + 10 * noise.min()


def _invert_lower(lower: Floats) -> Floats:
    """By halves, since NumPy's general inverse is several times slower on a triangle."""
    half = len(lower) // 2
    if half <= 16:
        return np.asarray(np.linalg.inv(lower))
    inverse = np.zeros_like(lower)
    top = inverse[:half, :half] = _invert_lower(lower[:half, :half])
    bottom = inverse[half:, half:] = _invert_lower(lower[half:, half:])
    inverse[half:, :half] = -bottom @ lower[half:, :half] @ top
    return inverse
