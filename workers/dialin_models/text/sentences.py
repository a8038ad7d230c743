"""Pretrained sentence models on ONNX Runtime.

Only a name in DIALIN_SENTENCE_MODELS is ever downloaded, or opened as a folder. Neither a study nor a
model file can add to that list.
"""

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from dialin.errors import Forbidden, InvalidData, Unavailable
from dialin_models.protocols import State
from dialin_models.text.embeddings import Vectors

VARIABLE = "DIALIN_SENTENCE_MODELS"
FILES = ("tokenizer.json", "onnx/model.onnx")
TOKENS = 256  # of a text that are read
BATCH_TOKENS = 1024
CACHED_BYTES = 256 * 2**20
PROBE = "Two models with one name must give this sentence the same vector."


def allowed_models() -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, os.environ.get(VARIABLE, "").split(",")))))


def _not_allowed(name: str | None) -> Forbidden:
    refusal = f"The sentence model {name!r} is not allowed" if name else "No sentence model is allowed"
    return Forbidden(f"{refusal} here. Allow it with --sentence-model NAME or {VARIABLE}=NAME.")


class SentenceModel:
    """A text's vector is the mean of its tokens' last hidden states, at length 1."""

    def __init__(self, name: str, is_allowed: bool) -> None:
        try:
            import onnxruntime
            from threadpoolctl import threadpool_info
            from tokenizers import Tokenizer, Truncation
        except ImportError:
            raise Unavailable("Sentence models need Dialin's `sentences` extra. Install it.") from None
        self._name = name
        tokenizer_file, model_file = _fetch(name, is_allowed)
        tokenizer = Tokenizer.from_file(tokenizer_file)
        tokenizer.padding, tokenizer.truncation = None, Truncation(TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        # As many threads as BLAS was given, so that workers do not fight over cores.
        options.intra_op_num_threads = min((pool["num_threads"] for pool in threadpool_info()), default=1)
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(model_file, options, ["CPUExecutionProvider"])
        self._known: dict[str, Vectors] = {}
        self.probe = self._run([self._tokenizer.encode(PROBE).ids])[0]

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Vectors are remembered. They owe nothing to other rows, so folds and trials can share them."""
        known = self._known
        if len(known) * self.probe.nbytes > CACHED_BYTES:
            known = self._known = {text: known[text] for text in texts if text in known}
        by_length: dict[int, dict[str, list[int]]] = defaultdict(dict)  # equal lengths need no padding
        for text in dict.fromkeys(texts):
            if text not in known and text.strip():
                ids = self._tokenizer.encode(text).ids
                by_length[len(ids)][text] = ids
        for length, group in by_length.items():
            members, step = list(group), BATCH_TOKENS // length
            for batch in (members[start : start + step] for start in range(0, len(members), step)):
                known.update(zip(batch, self._run([group[text] for text in batch]), strict=True))
        blank = np.zeros_like(self.probe)
        return np.array([known.get(text, blank) for text in texts], np.float32).reshape(-1, len(blank))

    def _run(self, batch: list[list[int]]) -> Vectors:
        ids = np.array(batch, np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(
            None, {given.name: feed[given.name] for given in self._session.get_inputs()}
        )[0]
        vectors: Vectors = states.mean(axis=1) if states.ndim == 3 else states
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors

    def state(self) -> State:
        return State({"probe": self.probe}, {"model": self._name})


def _fetch(name: str, is_allowed: bool) -> list[str]:
    if is_allowed and Path(name).is_dir():
        if missing := [file for file in FILES if not Path(name, file).is_file()]:
            raise InvalidData(f"The sentence model's folder {name} has no {missing[0]}.")
        return [str(Path(name, file)) for file in FILES]
    from huggingface_hub import hf_hub_download

    try:  # a copy in the cache comes first: every worker then has one version, and needs no network
        return [hf_hub_download(name, file, local_files_only=True) for file in FILES]
    except (OSError, ValueError):
        if not is_allowed:
            raise _not_allowed(name) from None
    try:
        return [hf_hub_download(name, file) for file in FILES]
    except (OSError, ValueError) as error:
        raise Unavailable(
            f"The sentence model {name!r} could not be fetched with its {' and '.join(FILES)}: "
            f"{str(error).strip().splitlines()[0]}"
        ) from None


_loaded = lru_cache(maxsize=4)(SentenceModel)


def for_training(name: str | None) -> SentenceModel:
    """The allowed model of this name or, given none, the first that is allowed."""
    allowed = allowed_models()
    name = name or next(iter(allowed), None)
    if name is None or name not in allowed:
        raise _not_allowed(name)
    return _loaded(name, True)


def restore(state: State) -> SentenceModel:
    """A model that is not allowed is used only if this user's cache already holds it."""
    name = state.meta["model"]
    model, probe = _loaded(name, name in allowed_models()), state.arrays["probe"]
    if model.probe.shape != probe.shape or not np.allclose(model.probe, probe, atol=1e-3):
        raise InvalidData(f"The sentence model {name!r} here differs from the one used in training.")
    return model
