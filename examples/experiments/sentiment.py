"""Which features, which classifier and which hyperparameters suit 3,000 review sentences?

The sentences are from Kotzias et al. 2015. Both studies hold out the same 600 as test rows. The first may
only count words and characters. The second may also use a sentence model, which is downloaded (90 MB)
and needs Dialin's `sentences` extra.
"""

import os
import tempfile
from pathlib import Path

from common import arguments, header, row, space

import dialin

SENTENCE_MODEL = "Xenova/all-MiniLM-L6-v2"
STUDIES = {"word counts": ["tfidf", "counts"], "counts or embeddings": ["tfidf", "counts", "sentences"]}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--trials", type=int, default=40)
    options = parser.parse_args()
    os.environ["DIALIN_SENTENCE_MODELS"] = SENTENCE_MODEL  # the workers started here inherit it
    sources = sorted((options.data / "text").glob("*_labelled.txt"))
    header("Features searched", "Chosen", "Validation accuracy", "Test accuracy", "95% interval")
    with dialin.Client() as client, tempfile.TemporaryDirectory() as folder:
        sentences = Path(folder, "sentences.tsv")
        sentences.write_bytes(b"sentence\tpositive\n" + b"".join(source.read_bytes() for source in sources))
        for title, representations in STUDIES.items():
            study = dialin.tune(
                sentences,
                target="positive",
                metric="accuracy",
                space=space("text", {"representation": representations}),
                trials=options.trials,
                workers=options.workers,
                seed=options.seed,
                client=client,
            )
            best, test = study.best, study.info.test
            assert test is not None
            features = [
                value for name, value in best.params.items() if name in ("text.representation", "text.tokens")
            ]
            chosen = ", ".join([best.params["model"], *features])
            row(
                [
                    title,
                    chosen,
                    f"{best.value:.3f}",
                    f"{test.value:.3f}",
                    f"{test.low:.3f} to {test.high:.3f}",
                ]
            )


if __name__ == "__main__":
    main()
