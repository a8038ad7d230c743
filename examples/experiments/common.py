"""What the experiments share: arguments, pinned parameters, tables and figures."""

import argparse
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import dialin


def arguments(description: str | None, data: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    if data:
        parser.add_argument("data", type=Path, help="the folder that holds images/ and text/")
    parser.add_argument("--workers", type=int, help="one for each core unless given")
    parser.add_argument("--seed", type=int, default=0)
    return parser


def space(owner: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Parameters of one model. A list is searched, a plain value is pinned, and a range stays as it is."""

    def parameter(setting: Any) -> Any:
        if isinstance(setting, dialin.Float | dialin.Int):
            return setting
        return dialin.Choice(setting if isinstance(setting, list) else [setting])

    return {f"{owner}.{name}": parameter(setting) for name, setting in settings.items()}


def header(*titles: str) -> None:
    row(titles)
    print("|---" * len(titles) + "|")


def row(cells: Iterable[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def figure(columns: int = 1) -> tuple[Any, Any]:
    from matplotlib.figure import Figure

    drawing = Figure(figsize=(4 + 2.5 * columns, 4), layout="constrained")
    return drawing, drawing.subplots(1, columns, sharey=True)
