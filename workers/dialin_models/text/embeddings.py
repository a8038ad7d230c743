"""Dense features for text: the mean of its words' vectors, or a pretrained model's sentence vector."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from dialin.errors import InvalidData
from dialin_models.protocols import Matrix, State
from dialin_models.table import Column
from dialin_models.text.vectors import WordVectors
from dialin_models.text.words import normal, stretch, words

Vectors = NDArray[np.float32]

STORED_NUMBERS = 20_000_000  # of a large file's first words, which a model keeps beside those of training
LONGEST_WORD = 12  # in a script without spaces


class Embedder(Protocol):
    def embed(self, texts: Sequence[str]) -> Vectors:
        """(texts, dimensions); zeros for a text of which nothing is known."""

    def state(self) -> State: ...


def known_words(text: str, rows: dict[str, int]) -> Iterator[str]:
    """The words of `text` that have a row. A run without spaces is cut into the longest ones."""
    for piece in stretch().findall(normal(text)):
        if piece in rows:
            yield piece
            continue
        parts, start = words(piece), 0
        while start < len(parts):
            ends = range(min(start + LONGEST_WORD, len(parts)), start, -1)
            end = next((end for end in ends if "".join(parts[start:end]) in rows), None)
            if end:
                yield "".join(parts[start:end])
            start = end or start + 1


@dataclass(frozen=True)
class MeanOfWords:
    vectors: WordVectors

    @classmethod
    def trimmed(cls, vectors: WordVectors, texts: Sequence[str]) -> "MeanOfWords":
        """With the words that a model file will hold, so that what is scored is what is delivered."""
        seen = dict.fromkeys(word for text in texts for word in known_words(text, vectors.rows))
        if not seen:
            raise InvalidData("No word of the text is among the word vectors. Are they of the same language?")
        common = STORED_NUMBERS // vectors.matrix.shape[1]
        if len(vectors.rows) <= common:
            return cls(vectors)
        kept = itertools.chain(itertools.islice(vectors.rows, common), seen)
        return cls(WordVectors({word: vectors.rows[word] for word in kept}, vectors.matrix))

    def embed(self, texts: Sequence[str]) -> Vectors:
        rows, matrix = self.vectors.rows, self.vectors.matrix
        out = np.zeros((len(texts), matrix.shape[1]), np.float32)
        for at, text in enumerate(texts):
            if found := [rows[word] for word in known_words(text, rows)]:
                out[at] = matrix[found].sum(axis=0) / len(found)
        return out

    def state(self) -> State:
        rows = self.vectors.rows
        return State({"vectors": self.vectors.matrix[list(rows.values())]}, {"words": list(rows)})

    @classmethod
    def restore(cls, state: State) -> "MeanOfWords":
        rows = {word: row for row, word in enumerate(state.meta["words"])}
        return cls(WordVectors(rows, state.arrays["vectors"]))


@dataclass(frozen=True)
class Embedding:
    """An embedder's vectors, centred, and scaled by one number so that their geometry is kept."""

    representation: str
    embedder: Embedder
    mean: Vectors
    scale: float

    @classmethod
    def fit(cls, representation: str, embedder: Embedder, texts: Sequence[str]) -> "Embedding":
        vectors = embedder.embed(texts)
        vectors = vectors[vectors.any(axis=1)] if vectors.any() else vectors
        mean = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        return cls(representation, embedder, mean, float((vectors - mean).std(dtype=np.float64)) or 1.0)

    def transform(self, column: Column) -> Matrix:
        """A text of which nothing is known gets the mean."""
        vectors = self.embedder.embed(column.strings().tolist())
        return np.where(vectors.any(axis=1, keepdims=True), (vectors - self.mean) / self.scale, 0)

    def names(self) -> list[str]:
        return [f"dimension {at + 1}" for at in range(len(self.mean))]

    def state(self) -> State:
        own = self.embedder.state()
        meta = own.meta | {"representation": self.representation, "scale": self.scale}
        return State(own.arrays | {"mean": self.mean}, meta)
