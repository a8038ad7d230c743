import gzip
import io
import json
import os
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from dialin.errors import Forbidden, InvalidData, InvalidSpace, TooLarge, Unavailable
from dialin.wire.space import check_space, configuration
from dialin.wire.task import Task
from dialin_models.protocols import Shape, Sources, State
from dialin_models.table import Column
from dialin_models.text import counts, embeddings, encoder, sentences, vectors
from dialin_models.text.vectors import is_vector_file, read_vectors
from dialin_models.text.words import words

ID, MINILM = "0" * 64, "Xenova/all-MiniLM-L6-v2"
PLAIN = Sources(Task(dataset=ID, target="y"), {})
TEXTS = ["good film, good cast", "a bad film", "not good at all", "the cast is bad", None, "film"]
VECTORS = {
    "the": [0.5, 0.25, 1],
    "good": [1, 0, 0],
    "great": [2, 0.125, 0],
    "café": [0, -1, 32],
    "1": [0, 0, 10],
}
LINES = [f"{word} {' '.join(map(str, vector))}" for word, vector in VECTORS.items()]
GLOVE = "\n".join(LINES).encode()


def column(texts):
    return Column.of_strings("review", texts)


def through_json(encoding):
    state = encoding.state()
    return encoder.restore(State(state.arrays, json.loads(json.dumps(state.meta))))


def binary(end):
    rows = (word.encode() + b" " + np.float32(vector).tobytes() + end for word, vector in VECTORS.items())
    return b"5 3\n" + b"".join(rows)


def zipped(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, GLOVE)
    return buffer.getvalue()


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "vectors").write_bytes(content)
        return tmp_path / "vectors"

    return save


@pytest.fixture
def with_vectors(saved):
    return lambda content=GLOVE: Sources(Task(dataset=ID, target="y", vectors=ID), {ID: saved(content)})


@pytest.fixture(autouse=True)
def nothing_allowed(monkeypatch):
    monkeypatch.delenv(sentences.VARIABLE, raising=False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don’t STOP!", ["don", "t", "stop", "!"]),
        ("Cafe\u0301 ＯＫ Straße", ["café", "ok", "strasse"]),
        ("Очень хорошо", ["очень", "хорошо"]),
        ("यह किताब अच्छी है।", ["यह", "किताब", "अच्छी", "है"]),
        ("iPhone很好。", ["iphone", "很", "好"]),
        ("wow😀😀", ["wow", "😀", "😀"]),
    ],
)
def test_words_are_found_in_any_script(text, expected):
    assert words(text) == expected


@pytest.mark.parametrize("chunk_rows", [2, 2**16])
@pytest.mark.parametrize("tokens", ["words", "characters"])
def test_tfidf_agrees_with_scikit_learn(tokens, chunk_rows, monkeypatch):
    monkeypatch.setattr(counts, "CHUNK_ROWS", chunk_rows)
    unseen = ["bad cast bad cast", "nothing known", "", "a good film"]
    ours = encoder.fit(column(TEXTS), {"tokens": tokens, "ngrams": 2}, PLAIN)
    options = {"token_pattern": r"\w+", "ngram_range": (1, 2)}
    if tokens == "characters":
        options = {"analyzer": "char", "ngram_range": (2, 5), "preprocessor": lambda text: f" {text} "}
    theirs = TfidfVectorizer(sublinear_tf=True, **options).fit([text or "" for text in TEXTS])
    order = [theirs.vocabulary_[name.strip("[]")] for name in ours.names()]
    assert len(order) == len(theirs.vocabulary_)
    for encoding in ours, through_json(ours):
        x = encoding.transform(column(unseen))
        assert x.format == "csr"
        np.testing.assert_allclose(x.toarray(), theirs.transform(unseen).toarray()[:, order], atol=1e-6)


def test_a_bag_of_words_keeps_the_commonest_words_and_is_proportional_to_their_counts():
    ours = encoder.fit(column(TEXTS), {"representation": "counts", "ngrams": 1, "vocabulary": 4}, PLAIN)
    assert sorted(ours.names()) == ["bad", "cast", "film", "good"]
    x = ours.transform(column(TEXTS)).toarray()
    expected = CountVectorizer(vocabulary=ours.names()).transform([text or "" for text in TEXTS]).toarray()
    np.testing.assert_allclose(x / x.max(), expected / expected.max())


@pytest.mark.parametrize("texts", [[None, None], ["...", None]])
def test_a_column_without_words_gives_no_features(texts):
    encoding = through_json(encoder.fit(column(texts), {}, PLAIN))
    assert encoding.transform(column(["word"])).shape == (1, 0)
    assert encoding.transform(column([])).shape == (0, 0)


@pytest.mark.parametrize(
    "content",
    [
        GLOVE,
        b"5 3\n" + GLOVE + b"\n",
        b"999 3\n" + GLOVE.replace(b"\n", b" \n"),
        b"\xef\xbb\xbf5 3\r\n" + GLOVE.replace(b"\n", b"\r\n\r\n"),
        b"\xef\xbb\xbf" + GLOVE.replace(b" ", b"\t"),
        b"\nGood 7 7 7\n" + GLOVE + b"\ngood 8 8 8\nThe 9 9 9",
        b". . . 7 7 7\n" + GLOVE + b"\n\xc2\x85 1 1 1\n\xc3 2 2 2\n 3 3 3",
        binary(b"\n"),
        binary(b""),
        gzip.compress(binary(b"\n"), mtime=0),
        zipped("glove.txt", "__MACOSX/._glove.txt"),
    ],
    ids=range(11),
)
def test_word_vectors_are_read_however_they_were_saved(saved, content):
    path = saved(content)
    found = read_vectors(path)
    assert is_vector_file(path)
    assert {word: found.matrix[found.rows[word]].tolist() for word in VECTORS} == VECTORS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a word followed by numbers"),
        (b"5 3\n", "no words"),
        (b"a,1,2\nb,3,4", "not a word followed by numbers"),
        (GLOVE + b"\ncut 1 2", "line 6 has 2 numbers"),
        (GLOVE + b"\nlong 0.1 0.2 0.3 0.4", "line 6 has 4 numbers"),
        (GLOVE.replace(b"0.125", b"0,125"), "line 3 has '0,125'"),
        (GLOVE + b"\nodd nan 1 1", "'odd' holds a number that is not finite"),
        (binary(b"\n")[:-5], "ends in the middle"),
        (gzip.compress(GLOVE, mtime=0)[:-12], "damaged"),
        (zipped("50d.txt", "100d.txt"), "holds 2 files"),
    ],
    ids=range(10),
)
def test_broken_word_vectors_get_a_message_that_names_the_cause(saved, content, cause):
    with pytest.raises(InvalidData, match=cause):
        read_vectors(saved(content))


def test_word_vectors_that_expand_past_the_limit_are_refused(saved, monkeypatch):
    monkeypatch.setattr(vectors, "MAX_EXPANDED_BYTES", 10_000)
    with pytest.raises(TooLarge):
        read_vectors(saved(gzip.compress(GLOVE + b"\n" * 20_000)))


@pytest.mark.parametrize(
    "content", [b"name age\nann 3", b"1 2 3\n4 5 6", b"so good\t1\nnot at all\t0", b"\0\1"]
)
def test_tables_are_not_taken_for_word_vectors(saved, content):
    assert not is_vector_file(saved(content))


def test_a_text_is_the_mean_of_its_known_words(with_vectors):
    sources = with_vectors(GLOVE + "\n很好 3 0 0\n好 9 9 9\n不 0 3 0\nisn't 0 0 6".encode())
    encoding = through_json(encoder.fit(column(["the good", "Café"]), {"representation": "vectors"}, sources))
    x = encoding.transform(column(["GOOD, great unknown", "不很好", "isn’t good's", "unknown", None]))
    expected = [[1.5, 0.0625, 0], [1.5, 1.5, 0], [0.5, 0, 3]]
    np.testing.assert_allclose(x[:3] * encoding.scale + encoding.mean, expected, atol=1e-5)
    assert not x[3:].any()


def test_a_large_file_is_trimmed_before_scoring_and_not_only_when_stored(with_vectors, monkeypatch):
    monkeypatch.setattr(embeddings, "STORED_NUMBERS", 6)
    encoding = encoder.fit(column(["the café", "the"]), {"representation": "vectors"}, with_vectors())
    assert encoding.state().meta["words"] == ["the", "good", "café"]
    texts = column(["great café", "good"])
    np.testing.assert_array_equal(encoding.transform(texts), through_json(encoding).transform(texts))


def test_missing_or_foreign_vectors_are_explained(with_vectors):
    with pytest.raises(InvalidSpace, match="Upload a word2vec or GloVe file"):
        encoder.fit(column(TEXTS), {"representation": "vectors"}, PLAIN)
    with pytest.raises(InvalidData, match="same language"):
        encoder.fit(column(["очень хорошо"]), {"representation": "vectors"}, with_vectors())


def test_misspellings_are_slight_seeded_and_spare_short_words():
    texts = column(["Not a wonderful film!"] * 300 + [None])
    first, again = (encoder.augment(texts, {"typos": 0.3}, PLAIN, np.random.default_rng(0)) for _ in range(2))
    assert first.strings().tolist() == again.strings().tolist()
    assert first.gaps().tolist() == texts.gaps().tolist()
    assert all(text.startswith("Not a w") and text.endswith("!") for text in first.levels)
    assert {len(text.split()[2]) for text in first.levels} == {8, 9, 10}
    assert np.mean(["wonderful " not in text for text in first.strings()]) == pytest.approx(0.3, abs=0.08)
    assert encoder.augment(texts, {}, PLAIN, np.random.default_rng(0)) is None


def test_words_are_swapped_for_their_nearest_neighbours(with_vectors):
    sources = with_vectors(GLOVE + b"\nfine 5 1 0\nnice 1 0 0.1\nbad -1 0 0")
    swapped = encoder.augment(column(["Good, unknown"] * 50), {"swaps": 1}, sources, np.random.default_rng(0))
    assert set(swapped.levels) == {"great, unknown", "fine, unknown", "nice, unknown"}


@pytest.mark.parametrize("rows", [100, 10**6])
@pytest.mark.parametrize("allowed", ["", "a/b", "a/b, c/d"])
def test_the_space_offers_only_what_can_run(with_vectors, monkeypatch, allowed, rows):
    monkeypatch.setenv(sentences.VARIABLE, allowed)
    shape = Shape(rows, 1000, 2, sparse=True)
    for sources in PLAIN, with_vectors():
        space = check_space(encoder.space(shape, sources))
        assert ("vectors" in space["representation"].values) == (sources is not PLAIN)
        assert ("sentences" in space["representation"].values) == bool(allowed)
        assert all(configuration(space, start) == start for start in encoder.starts(shape, sources))


def test_neither_a_study_nor_a_model_file_can_fetch_or_open_a_model(monkeypatch, tmp_path):
    hub = pytest.importorskip("huggingface_hub")
    pytest.importorskip("onnxruntime")
    download, offline = hub.hf_hub_download, []

    def watched(*args, local_files_only=False):
        offline.append(local_files_only)
        return download(*args, local_files_only=True, cache_dir=tmp_path)

    monkeypatch.setattr(hub, "hf_hub_download", watched)
    monkeypatch.setenv(sentences.VARIABLE, "some/other")
    for name in "not/allowed", str(tmp_path):
        with pytest.raises(Forbidden, match="--sentence-model"):
            encoder.fit(column(TEXTS), {"representation": "sentences", "sentence_model": name}, PLAIN)
        with pytest.raises(Forbidden, match="--sentence-model"):
            encoder.restore(State({"probe": np.ones(3)}, {"representation": "sentences", "model": name}))
    assert offline and all(offline)


def test_an_allowed_sentence_model_puts_like_meanings_together(monkeypatch):
    monkeypatch.setenv(sentences.VARIABLE, MINILM)
    texts = column(["The meal was delicious.", "Very tasty food!", "My phone broke.", None, "long " * 5000])
    try:
        encoding = encoder.fit(texts, {"representation": "sentences"}, PLAIN)
    except Unavailable as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
    meal, food, phone, gap, _ = encoding.embedder.embed(texts.strings().tolist())
    assert meal @ food > 0.6 > 0.2 > meal @ phone
    assert not gap.any()

    monkeypatch.delenv(sentences.VARIABLE)  # the cached copy serves a model file
    np.testing.assert_allclose(through_json(encoding).transform(texts), encoding.transform(texts), atol=1e-4)
    state = encoding.state()
    with pytest.raises(InvalidData, match="differs from the one used in training"):
        encoder.restore(replace(state, arrays=state.arrays | {"probe": meal}))
