"""A sum of decision trees, as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dialin_models.compiled import Compiled
from dialin_models.matrices import probabilities
from dialin_models.protocols import Floats, Matrix, State

Indices = NDArray[np.int32]


@dataclass(frozen=True)
class Tree:
    """By node, the root first. A row goes left if its feature is at most the threshold."""

    feature: NDArray[Any]
    threshold: Floats
    left: NDArray[Any]
    """The left child, which the right one follows; 0 for a leaf."""
    leaves: Floats
    """(leaves, outputs of one tree), in the nodes' order."""
    column: int = 0
    """The first of the sum's outputs to which this tree adds."""


@dataclass(frozen=True)
class Trees:
    nodes: Indices
    """(nodes, 3): feature, left and right child. For a leaf: -1, and its row in `leaves`."""
    thresholds: Floats
    leaves: Floats
    roots: Indices
    """(trees, 2): the root node, and the first output column."""
    offset: Floats
    link: Literal["value", "log odds", "probability"]

    @classmethod
    def of(
        cls, trees: Sequence[Tree], offset: Floats, link: Literal["value", "log odds", "probability"]
    ) -> "Trees":
        sizes = np.array([len(tree.feature) for tree in trees])
        starts = np.cumsum(sizes) - sizes

        def joined(field: str) -> NDArray[Any]:
            return np.concatenate([getattr(tree, field) for tree in trees])

        left = joined("left")
        is_leaf, left = left == 0, left + np.repeat(starts, sizes)
        nodes = np.stack([joined("feature"), left, left + 1], axis=1, dtype=np.int32)
        nodes[is_leaf] = -1
        nodes[is_leaf, 1] = np.arange(is_leaf.sum())
        roots = np.stack([starts, [tree.column for tree in trees]], axis=1).astype(np.int32)
        return cls(nodes, joined("threshold"), joined("leaves"), roots, offset, link)

    def predict(self, x: Matrix) -> Floats:
        if self.nodes[:, 0].max() >= x.shape[1]:
            raise ValueError("a tree asks for a feature that does not exist")
        total = np.tile(self.offset, (len(x), 1))
        rows = np.ascontiguousarray(x, np.float64)
        _add_leaves(
            rows, self.nodes, self.thresholds.astype(np.float64, copy=False), self.leaves, self.roots, total
        )
        return (
            total[:, 0]
            if self.link == "value"
            else probabilities(total)
            if self.link == "log odds"
            else total
        )

    def state(self) -> State:
        return State(
            {name: array for name, array in vars(self).items() if name != "link"}, {"link": self.link}
        )


def restore(state: State) -> Trees:
    """Compiled code does not check its indices, so a file's are checked here."""
    trees = Trees(**state.fields())
    nodes, count = trees.nodes, len(trees.nodes)
    inner = nodes[:, 0] >= 0
    children, rows = nodes[inner, 1:], nodes[~inner, 1]
    sound = (
        nodes.shape[1:] == (3,)
        and nodes.dtype == trees.roots.dtype == np.int32
        and trees.thresholds.shape == (count,)
        and trees.leaves.ndim == 2
        and trees.offset.ndim == 1
        and ((children > np.flatnonzero(inner)[:, None]) & (children < count)).all()
        and ((rows >= 0) & (rows < len(trees.leaves))).all()
        and (
            (trees.roots >= 0) & (trees.roots < [count, len(trees.offset) - trees.leaves.shape[1] + 1])
        ).all()
    )
    if not sound:
        raise ValueError("a tree points outside its arrays")
    return trees


@Compiled
def _add_leaves(
    x: Floats, nodes: Indices, thresholds: Floats, leaves: Floats, roots: Indices, total: Floats
) -> None:
    """Moves a block of rows down a tree one level at a time. With no branch to guess, their steps overlap."""
    at, moving = np.empty(256, np.uint32), np.empty(256, np.uint32)
    for start in range(0, len(x), 256):
        block, sums = x[start : start + 256], total[start : start + 256]
        for tree in range(len(roots)):
            for row in range(len(block)):
                at[row], moving[row] = roots[tree, 0], row
            count = len(block) if nodes[roots[tree, 0], 0] >= 0 else 0
            while count:
                left = 0
                for place in range(count):
                    one = moving[place]
                    node = at[one]
                    goes_right = block[one, np.uint32(nodes[node, 0])] > thresholds[node]
                    at[one], moving[left] = nodes[node, 1 + np.uint32(goes_right)], one
                    left += nodes[at[one], 0] >= 0
                count = left
            for output in range(leaves.shape[1]):
                for row in range(len(block)):
                    sums[row, roots[tree, 1] + output] += leaves[np.uint32(nodes[at[row], 1]), output]
