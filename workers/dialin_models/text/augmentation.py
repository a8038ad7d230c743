"""Altered copies of training texts: slight misspellings, and words swapped for their neighbours."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from dialin_models.text.embeddings import Vectors
from dialin_models.text.words import normal, stretch

NEIGHBOURS = 3
SHORTEST = 4  # shorter words are mostly grammar, such as "not", and one slip makes them another word


def misspell(word: str, rng: np.random.Generator) -> str:
    """Drop, double or exchange a letter, never the first."""
    at = int(rng.integers(1, len(word) - 1))
    head, letter, following, tail = word[:at], word[at], word[at + 1], word[at + 2 :]
    return head + (following, 2 * letter + following, following + letter)[rng.integers(3)] + tail


def nearest(words: Sequence[str], candidates: Sequence[str], vectors: Vectors) -> dict[str, list[str]]:
    """For each of `words` among `candidates`, the closest others by the cosine of their `vectors`."""
    places = {word: at for at, word in enumerate(candidates)}
    asked = [places[word] for word in words if word in places]
    count = min(NEIGHBOURS, len(candidates) - 1)
    unit = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    found: dict[str, list[str]] = {}
    for start in range(0, len(asked) if count > 0 else 0, 256):
        rows = asked[start : start + 256]
        similarity = unit[rows] @ unit.T
        similarity[range(len(rows)), rows] = -np.inf
        for row, closest in zip(rows, np.argpartition(similarity, -count)[:, -count:], strict=True):
            found[candidates[row]] = [candidates[at] for at in sorted(closest)]
    return found


def alter(
    text: str, typos: float, swaps: float, neighbours: Mapping[str, list[str]], rng: np.random.Generator
) -> str:
    """Each word is swapped with probability `swaps`, and misspelled with probability `typos`."""

    def change(match: re.Match[str]) -> str:
        word = match[0]
        if rng.random() < swaps and (options := neighbours.get(normal(word))):
            word = options[rng.integers(len(options))]
        return (
            misspell(word, rng) if len(word) >= SHORTEST and word.isalpha() and rng.random() < typos else word
        )

    return stretch().sub(change, text)
