"""A program that knows nothing of Dialin but one line of output: gradient descent on a narrow valley.

dialin run examples/study.yaml --workers 2 -- python examples/train.py --lr {lr} --momentum {momentum}
"""

import argparse

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, required=True)
parser.add_argument("--momentum", type=float, default=0.0)
args = parser.parse_args()

position, speed, curvature = [1.0, 1.0], [0.0, 0.0], [1.0, 20.0]
for epoch in range(1, 21):
    speed = [args.momentum * v - args.lr * c * x for v, c, x in zip(speed, curvature, position, strict=True)]
    position = [x + v for x, v in zip(position, speed, strict=True)]
    loss = sum(c * x * x for c, x in zip(curvature, position, strict=True)) / 2
    print(f"dialin: step={epoch} value={loss}")
