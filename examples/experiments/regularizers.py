"""Regularizers on MNIST, after Srivastava et al. 2014, table 9, and a CNN with augmentation.

Each row is one study. It picks the regularizer's strength on 12,000 of the training images, refits on all
60,000, and scores the 10,000 test images once. All rows together take about 20 minutes of CPU time.
Running it again resumes where it stopped.

The paper's network is 784-1024-1024-2048-10, trained by SGD for hundreds of epochs. This one is
784-768-768-10, trained by Adam for 25 epochs, or 50 with dropout, which learns more slowly.
"""

from common import arguments, header, row, space

import dialin

TRAINING = {"schedule": "cosine", "patience": 0, "activation": "relu", "l2": 0.0}
PERCEPTRON = TRAINING | {"layers": 2, "units": 768, "batch_size": 128, "learning_rate": 0.0015}
PLAIN = PERCEPTRON | {"epochs": 25, "dropout": 0.0, "input_dropout": 0.0}
DROPOUT = PERCEPTRON | {"epochs": 50, "dropout": 0.25, "input_dropout": 0.4}
L2, MAX_NORM = {"l2": [1e-5, 1e-4]}, {"max_norm": [0.75, 1.25]}
CONVOLUTIONAL = TRAINING | {"blocks": 2, "filters": 16, "kernel": 5, "units": 256, "batch_size": 64}
CONVOLUTIONAL |= {"learning_rate": 0.002, "epochs": 15, "dropout": [0.1, 0.3]}
AUGMENTATION = {"rotation": 10, "shift": 0.075, "zoom": 0.1, "brightness": 0.0}

# The study's name, its model, its settings, and the paper's test error.
EXPERIMENTS = [
    ("dropout-max-norm", "mlp", DROPOUT | MAX_NORM, "1.05%"),
    ("cnn-augmentation", "cnn", CONVOLUTIONAL | AUGMENTATION, ""),
    ("dropout-l2", "mlp", DROPOUT | L2, "1.25%"),
    ("max-norm", "mlp", PLAIN | MAX_NORM, "1.35%"),
    ("l2", "mlp", PLAIN | L2, "1.62%"),
]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=[name for name, *_ in EXPERIMENTS], action="append")
    options = parser.parse_args()
    with dialin.Client() as client:
        dataset = client.upload(options.data / "images" / "mnist.npz").id
        header("Study", "Chosen", "Validation error", "Test error", "95% interval", "The paper's")
        for name, model, settings, published in EXPERIMENTS:
            if options.only and name not in options.only:
                continue
            study = client.create_study(
                f"mnist-{name}-{options.seed}",
                space(model, settings),
                task={"dataset": dataset, "target": "y", "models": [model], "metric": "accuracy"},
                strategy="grid",
                pruner="none",
                seed=options.seed,
            )
            study.work(options.workers)
            best, test = study.best, study.info.test
            assert best.value is not None and test is not None
            searched = [key for key, setting in settings.items() if isinstance(setting, list)]
            chosen = ", ".join(f"{key} {best.params[f'{model}.{key}']}" for key in searched)
            interval = f"{1 - test.high:.2%} to {1 - test.low:.2%}"
            row([name, chosen, f"{1 - best.value:.2%}", f"{1 - test.value:.2%}", interval, published])


if __name__ == "__main__":
    main()
