import csv
import io
import json

import numpy as np
from PIL import Image, ImageDraw

import dialin


def draw_shapes(folder, count, rng):
    """Rings and crosses of any colour, place and image size."""
    for index in range(count):
        shape, (width, height), (x, y) = (
            ["cross", "ring"][index % 2],
            rng.integers(16, 21, 2),
            rng.integers(1, 5, 2),
        )
        image = Image.new("RGB", (width, height), tuple(rng.integers(0, 70, 3)))
        pen, ink = ImageDraw.Draw(image), tuple(rng.integers(140, 256, 3))
        if shape == "ring":
            pen.ellipse((x, y, x + 10, y + 10), outline=ink, width=2)
        else:
            pen.line((x, y + 5, x + 10, y + 5), ink, 2)
            pen.line((x + 5, y, x + 5, y + 10), ink, 2)
        (folder / shape).mkdir(parents=True, exist_ok=True)
        image.save(folder / shape / f"{index}.{'png' if index % 3 else 'jpg'}")


def predictions(done, column="prediction"):
    return [row[column] for row in csv.DictReader(io.StringIO(done.stdout))]


def test_a_folder_of_colour_images_gives_a_cnn_that_predicts_new_ones(cli, tmp_path):
    rng = np.random.default_rng(0)
    draw_shapes(tmp_path / "shapes", 120, rng)
    draw_shapes(tmp_path / "new", 10, rng)
    options = "--target label --model cnn --metric accuracy --trials 1 --folds 1 --workers 1 --seed 0 --json"
    result = json.loads(cli("tune", "shapes", *options.split(), "--out", "model").stdout)
    assert result["rows"] == 120
    assert result["test"]["value"] > 0.9
    done = cli("predict", "model", "new")
    assert predictions(done) == [file.split("/")[0] for file in predictions(done, "file")]
    assert len(predictions(done)) == 10
    assert predictions(cli("predict", "model", "new/ring/1.png")) == ["ring"]


def test_word_vectors_carry_a_model_to_words_that_training_never_saw(cli, tmp_path):
    rng = np.random.default_rng(0)
    meanings = {
        f"{stem}{letter}": sign
        for stem, sign in [("fin", 1), ("mal", -1), ("et", 0)]
        for letter in "abcdefghij"
    }
    lines = [f"{word} {sign + rng.normal(0, 0.1):.3f} {rng.normal():.3f}" for word, sign in meanings.items()]
    (tmp_path / "glove.txt").write_text("\n".join(lines))
    rows = ["review,price,liked"]
    for liked in rng.integers(2, size=200):
        words = [stem + rng.choice(list("abcdefgh")) for stem in ("et", ["mal", "fin"][liked], "et", "et")]
        rows.append(f"{' '.join(words)},{rng.uniform(1, 9):.2f},{['no', 'yes'][liked]}")
    (tmp_path / "reviews.csv").write_text("\n".join(rows))
    (tmp_path / "new.csv").write_text("review,price\neta finj etb,3\neta malj etb,3\n")
    (tmp_path / "space.json").write_text('{"text.representation": {"type": "choice", "values": ["vectors"]}}')
    options = "--target liked --model logistic --vectors glove.txt --space space.json --trials 3 --workers 1"
    cli("tune", "reviews.csv", *options.split(), "--seed", 0, "--out", "model")
    (tmp_path / "glove.txt").unlink()
    assert predictions(cli("predict", "model", "new.csv")) == ["yes", "no"]


def test_every_epoch_reports_both_losses_and_divergence_fails_only_its_own_trial(client, name, houses):
    pinned = {"layers": 2, "units": 16, "activation": "relu", "batch_size": 16, "l2": 0, "dropout": 0}
    pinned |= {"optimizer": "sgd", "epochs": 4, "patience": 0}
    space = {f"mlp.{key}": dialin.Choice([value]) for key, value in pinned.items()}
    space |= {"mlp.learning_rate": dialin.Choice([0.01, 100.0]), "scaling": dialin.Choice(["standard"])}
    task = {"dataset": client.upload(houses).id, "target": "price", "models": ["mlp"], "split": {"folds": 1}}
    study = client.create_study(name, space, task=task, strategy="grid", pruner="none", seed=0)
    study.work(workers=1)

    (failed,) = study.trials("failed")
    assert failed.params["mlp.learning_rate"] == 100
    assert "diverged" in failed.error
    reports = study.trial(study.best.number).history[0].reports
    assert [report.step for report in reports] == [1, 2, 3, 4]
    for loss in "train_loss", "validation_loss":
        assert reports[-1].metrics[loss] < reports[0].metrics[loss]
