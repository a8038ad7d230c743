from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of real data sets beside the checkout. They may not be redistributed, so it is optional."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("no shared/ folder of real data beside the checkout")
    return folder
