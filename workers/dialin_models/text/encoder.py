"""A text column as features. How it is represented is part of the search."""

import itertools
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from dialin.errors import InvalidSpace
from dialin.wire.base import Params
from dialin.wire.space import Choice, Float, Int, Ordinal, Parameter
from dialin_models.networks.settings import Settings, pick
from dialin_models.protocols import Encoding, Shape, Sources, State
from dialin_models.table import Column
from dialin_models.text import augmentation, sentences
from dialin_models.text.counts import Counts, Grams, learn_vocabulary
from dialin_models.text.embeddings import Embedder, Embedding, MeanOfWords
from dialin_models.text.vectors import WordVectors, read_vectors
from dialin_models.text.words import normal, stretch

CAPACITY = {"ngrams": 1, "vocabulary": 1, "typos": -1, "swaps": -1}
COUNTED = ["tfidf", "counts"]
MANY_ROWS = 20_000  # from which character n-grams and augmentation cost more than they bring
COMMON_WORDS = 20_000  # of a vector file, which a word may be swapped for


class Text(Settings):
    representation: Literal["tfidf", "counts", "vectors", "sentences"] = "tfidf"
    tokens: Literal["words", "characters", "both"] = "words"
    ngrams: Annotated[int, Field(ge=1, le=8)] = 2
    """Word n-grams run from 1 to this length, and character n-grams from 2 to this length + 3."""
    vocabulary: Annotated[int, Field(ge=1)] = 30_000
    sentence_model: str | None = None
    typos: Annotated[float, Field(ge=0, le=1)] = 0.0
    swaps: Annotated[float, Field(ge=0, le=1)] = 0.0


def space(shape: Shape, sources: Sources) -> dict[str, Parameter]:
    has_vectors, models = bool(sources.task.vectors), sentences.allowed_models()
    counted = {"representation": COUNTED}
    parameters: dict[str, Parameter] = {
        "representation": Choice(values=COUNTED + ["vectors"] * has_vectors + ["sentences"] * bool(models)),
        "ngrams": Int(1, 3, when=counted),
        "vocabulary": Ordinal(values=[1_000, 3_000, 10_000, 30_000, 100_000], when=counted),
    }
    if len(models) > 1:
        parameters["sentence_model"] = Choice(values=models, when={"representation": ["sentences"]})
    if shape.rows < MANY_ROWS:
        parameters["tokens"] = Choice(values=["words", "characters", "both"], when=counted)
        parameters["typos"] = Float(0, 0.2, step=0.1, when=counted)
        if has_vectors:
            parameters["swaps"] = Float(0, 0.2, step=0.1, when={"representation": [*COUNTED, "vectors"]})
    return parameters


def fixed(shape: Shape) -> Params:
    return Text().model_dump()


def starts(shape: Shape, sources: Sources) -> list[Params]:
    searched = space(shape, sources)
    found = [Text()]
    if sentences.allowed_models():
        found.append(Text(representation="sentences", sentence_model=sentences.allowed_models()[0]))
    if sources.task.vectors:
        found.append(Text(representation="vectors"))
    if "tokens" in searched:
        found.append(Text(tokens="both"))
    return [
        {name: start[name] for name, parameter in searched.items() if parameter.is_active(start)}
        for start in map(Text.model_dump, found)
    ]


def _vectors(sources: Sources) -> WordVectors:
    if not sources.task.vectors:
        raise InvalidSpace(
            "Word vectors are needed. Upload a word2vec or GloVe file as the task's `vectors`."
        )
    return read_vectors(sources.files[sources.task.vectors])


def fit(column: Column, params: Params, sources: Sources) -> Encoding:
    settings, texts = pick(Text, params), column.strings().tolist()
    if settings.representation == "vectors":
        return Embedding.fit("vectors", MeanOfWords.trimmed(_vectors(sources), texts), texts)
    if settings.representation == "sentences":
        return Embedding.fit("sentences", sentences.for_training(settings.sentence_model), texts)
    words, characters = Grams(True, 1, settings.ngrams), Grams(False, 2, settings.ngrams + 3)
    kinds = {"words": [words], "characters": [characters], "both": [words, characters]}[settings.tokens]
    tfidf = settings.representation == "tfidf"
    return Counts([learn_vocabulary(grams, texts, settings.vocabulary, tfidf) for grams in kinds], tfidf)


def restore(state: State) -> Encoding:
    representation = state.meta["representation"]
    if representation in COUNTED:
        return Counts.restore(state)
    embedder: Embedder = (
        MeanOfWords.restore(state) if representation == "vectors" else sentences.restore(state)
    )
    return Embedding(representation, embedder, state.arrays["mean"], state.meta["scale"])


def augment(column: Column, params: Params, sources: Sources, rng: np.random.Generator) -> Column | None:
    settings = pick(Text, params)
    if not settings.typos and not settings.swaps:
        return None
    texts = column.strings().tolist()
    neighbours = _neighbours(texts, settings, sources) if settings.swaps else {}
    altered = (augmentation.alter(text, settings.typos, settings.swaps, neighbours, rng) for text in texts)
    return Column.of_strings(column.name, (text or None for text in altered))


def _neighbours(texts: list[str], settings: Text, sources: Sources) -> dict[str, list[str]]:
    """By the uploaded vectors or, with none, by a sentence model's vectors for the texts' own words."""
    words = list(dict.fromkeys(word for text in texts for word in stretch().findall(normal(text))))
    if not sources.task.vectors and sentences.allowed_models():
        return augmentation.nearest(
            words, words, sentences.for_training(settings.sentence_model).embed(words)
        )
    vectors = _vectors(sources)
    common = filter(stretch().fullmatch, itertools.islice(vectors.rows, COMMON_WORDS))
    candidates = [word for word in dict.fromkeys([*words, *common]) if word in vectors.rows]
    return augmentation.nearest(
        words, candidates, vectors.matrix[[vectors.rows[word] for word in candidates]]
    )
