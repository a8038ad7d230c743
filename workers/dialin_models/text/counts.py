"""Bag of words and tf-idf, over n-grams of words or of characters.

An n-gram is known by a 48-bit hash, so that whole columns are counted by sorting arrays of numbers.
A stored model holds the n-grams themselves, which keeps the hash out of the file format.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin_models.protocols import Matrix, State
from dialin_models.table import Column
from dialin_models.text.words import normal, words

Hashes = NDArray[np.uint64]

MIXER = np.uint64(0x9E3779B97F4A7C15)
ROW_BITS = np.uint64(16)  # the low bits of a key hold a row of the chunk, and the rest an n-gram's hash
CHUNK_ROWS, CHUNK_SYMBOLS = 2**16, 2**20
CHARACTERS = 2_000  # of a text that give character n-grams, which are twenty times as many as its words


@lru_cache(maxsize=2**18)
def _word_hash(word: str) -> bytes:
    return blake2b(word.encode(), digest_size=8).digest()


@lru_cache(maxsize=2**17)
def _word_hashes(text: str) -> bytes:
    return b"".join(map(_word_hash, words(text)))


@dataclass(frozen=True)
class Grams:
    """The n-grams of one unit, from `shortest` to `longest` symbols."""

    of_words: bool
    shortest: int
    longest: int

    def split(self, text: str) -> Sequence[str]:
        return words(text) if self.of_words else " ".join(["", *normal(text[:CHARACTERS]).split(), ""])

    def spans(
        self, symbols: list[Hashes]
    ) -> Iterator[tuple[int, Hashes, NDArray[np.intp], NDArray[np.intp]]]:
        """For each length n: the hashes of its n-grams, their rows, and where they start in the chunk."""
        flat = np.concatenate(symbols)
        rows = np.repeat(np.arange(len(symbols)), [len(row) for row in symbols])
        hashes = np.zeros_like(flat)
        for n in range(1, min(self.longest, len(flat)) + 1):
            hashes = (hashes[: len(flat) - n + 1] + flat[n - 1 :]) * MIXER
            if n >= self.shortest:
                starts = np.flatnonzero(rows[: len(hashes)] == rows[n - 1 :])
                yield n, hashes[starts] >> ROW_BITS, rows[starts], starts

    def chunks(self, texts: Sequence[str]) -> Iterator[list[Hashes]]:
        """The symbols of each text as numbers, in groups of bounded size."""
        chunk: list[Hashes] = []
        size = 0
        for text in texts:
            chunk.append(
                np.frombuffer(_word_hashes(text), np.uint64) if self.of_words else _codes(self.split(text))
            )
            size += len(chunk[-1])
            if len(chunk) == CHUNK_ROWS or size > CHUNK_SYMBOLS:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk

    def tally(self, chunk: list[Hashes]) -> tuple[Hashes, NDArray[np.int32], NDArray[np.intp]]:
        """(n-gram, row, count) for each n-gram of each row, in order of hash."""
        keys = [hashes << ROW_BITS | rows.astype(np.uint64) for _, hashes, rows, _ in self.spans(chunk)]
        found, counts = np.unique(np.concatenate([np.empty(0, np.uint64), *keys]), return_counts=True)
        return found >> ROW_BITS, found.astype(np.uint16).astype(np.int32), counts

    def spell(self, wanted: Hashes, texts: Sequence[str]) -> list[str]:
        """The n-grams of `texts` that have the sorted hashes `wanted`."""
        terms, remaining = np.full(len(wanted), None), iter(texts)
        for chunk in self.chunks(texts):
            symbols = [symbol for _ in chunk for symbol in self.split(next(remaining))]
            for n, hashes, _, starts in self.spans(chunk):
                _, places, firsts = np.intersect1d(wanted, hashes, return_indices=True)
                for place, start in zip(places.tolist(), starts[firsts].tolist(), strict=True):
                    terms[place] = terms[place] or (" " if self.of_words else "").join(
                        symbols[start : start + n]
                    )
        return list(terms)

    def hash(self, term: str) -> int:
        parts = (
            np.frombuffer(b"".join(map(_word_hash, term.split(" "))), np.uint64)
            if self.of_words
            else _codes(term)
        )
        value = 0
        for symbol in parts.tolist():
            value = (value + symbol) * int(MIXER) % 2**64
        return value >> int(ROW_BITS)


def _codes(characters: Any) -> Hashes:
    return np.frombuffer(characters.encode("utf-32-le", "replace"), np.uint32).astype(np.uint64) + np.uint64(
        1
    )


@dataclass(frozen=True)
class Vocabulary:
    grams: Grams
    hashes: Hashes
    """Of each feature's n-gram."""
    weights: NDArray[np.float32]
    """Inverse document frequencies or, for plain counts, one common scale."""
    spell: Callable[[], list[str]]
    """The n-grams as text. Only the delivered model needs them."""

    @cached_property
    def terms(self) -> list[str]:
        return self.spell()

    def count(self, texts: Sequence[str]) -> Matrix:
        from scipy import sparse

        order = np.argsort(self.hashes).astype(np.int32)
        known = np.append(self.hashes[order], np.uint64(2**64 - 1))
        blocks = [sparse.csr_array((0, len(order)), dtype=np.float32)]
        for chunk in self.grams.chunks(texts):
            hashes, rows, counts = self.grams.tally(chunk)
            places = np.searchsorted(known, hashes)
            found = known[places] == hashes
            cells = counts[found].astype(np.float32), (rows[found], order[places[found]])
            blocks.append(sparse.csr_array(cells, shape=(len(chunk), len(order))))
        return sparse.vstack(blocks, format="csr")


def learn_vocabulary(grams: Grams, texts: Sequence[str], size: int, tfidf: bool) -> Vocabulary:
    """The `size` n-grams that occur in the most texts."""
    hashes, spread, squares = np.empty(0, np.uint64), np.empty(0), np.empty(0)
    for chunk in grams.chunks(texts):
        found, _, counts = grams.tally(chunk)
        merged = np.concatenate([hashes, found])
        order = np.argsort(merged, kind="stable")  # of two sorted runs, so in linear time
        hashes, firsts = np.unique(merged[order], return_index=True)
        spread = np.add.reduceat(np.concatenate([spread, np.ones(len(found))])[order], firsts)
        squares = np.add.reduceat(np.concatenate([squares, counts**2])[order], firsts)
    kept = np.sort(np.argsort(-spread, kind="stable")[:size])
    if tfidf:
        weights = np.log((1 + len(texts)) / (1 + spread[kept])) + 1
    else:  # a typical row gets length 1, as with tf-idf, so that one range of penalties suits both
        weights = np.full(len(kept), np.sqrt(len(texts) / max(squares[kept].sum(), 1)))
    return Vocabulary(
        grams, hashes[kept], weights.astype(np.float32), partial(grams.spell, hashes[kept], texts)
    )


@dataclass(frozen=True)
class Counts:
    """With `tfidf`, a feature is (1 + ln count) · idf, and each vocabulary's part of a row has length 1."""

    vocabularies: list[Vocabulary]
    tfidf: bool

    def transform(self, column: Column) -> Matrix:
        from scipy import sparse

        texts = column.strings().tolist()
        parts = [vocabulary.count(texts) for vocabulary in self.vocabularies]
        for part, vocabulary in zip(parts, self.vocabularies, strict=True):
            part.data = (1 + np.log(part.data) if self.tfidf else part.data) * vocabulary.weights[
                part.indices
            ]
            if self.tfidf:
                part.data /= np.sqrt(part.power(2).sum(axis=1)).repeat(np.diff(part.indptr))
        return sparse.hstack(parts, format="csr")

    def names(self) -> list[str]:
        return [
            term if vocabulary.grams.of_words else f"[{term}]"
            for vocabulary in self.vocabularies
            for term in vocabulary.terms
        ]

    def state(self) -> State:
        parts = [
            {"grams": vars(vocabulary.grams), "terms": vocabulary.terms} for vocabulary in self.vocabularies
        ]
        arrays = {f"weights{at}": vocabulary.weights for at, vocabulary in enumerate(self.vocabularies)}
        return State(arrays, {"representation": "tfidf" if self.tfidf else "counts", "vocabularies": parts})

    @classmethod
    def restore(cls, state: State) -> "Counts":
        vocabularies = []
        for at, part in enumerate(state.meta["vocabularies"]):
            grams = Grams(**part["grams"])
            hashes = np.array([grams.hash(term) for term in part["terms"]], np.uint64)
            vocabularies.append(Vocabulary(grams, hashes, state.arrays[f"weights{at}"], part["terms"].copy))
        return cls(vocabularies, state.meta["representation"] == "tfidf")
