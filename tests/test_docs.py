"""The docs' code and the examples, run as a reader would: `make docs`.

`python` and `sh` blocks run in order, in one folder for each page. A block whose first line is `# name.ext` is that
file. `console` blocks need what a test lacks, such as Docker or a cluster, or run until they are stopped.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support.processes import environment

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture
def reader(tmp_path, houses):
    """Runs a command in a folder with small stand-ins for the files that the docs mention."""
    rng = np.random.default_rng(0)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copy(houses, tmp_path / "new-houses.csv")
    words = {1: ["dull", "broken", "poor", "slow"], 5: ["great", "sturdy", "lovely", "quick"]}
    reviews = [f"it was {' and '.join(rng.choice(words[stars], 4))},{stars}" for stars in (1, 5) * 40]
    (tmp_path / "reviews.csv").write_text("\n".join(["review,stars", *reviews]))
    vectors = [f"{word} {stars} {rng.random():.3f}" for stars, group in words.items() for word in group]
    (tmp_path / "glove.6B.100d.txt").write_text("\n".join(vectors))
    labels = np.arange(60) % 2
    images = (rng.random((60, 8, 8)) * 100 + 100 * labels[:, None, None]).astype(np.uint8)
    np.savez(tmp_path / "digits.npz", x=images, y=labels)
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder := tmp_path / "pets" / ("cat", "dog")[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{index}.jpg")

    def run(*command):
        env = environment(home=tmp_path / "home")
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    return run


@pytest.mark.docs
@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    "page", [page for page in PAGES if re.search("```(python|sh)", page.read_text())], ids=os.path.basename
)
def test_the_code_on_a_page_runs(page, reader, tmp_path):
    script = ["import subprocess"]
    for language, code in BLOCK.findall(page.read_text()):
        if named := re.match(r"# (\S+\.\w+)\n", code):
            (tmp_path / named[1]).write_text(code[named.end() :])
        elif language == "python":
            script.append(code)
        elif language == "sh":
            script.append(f"if __name__ == '__main__': subprocess.run(['sh', '-ec', {code!r}], check=True)")
    (tmp_path / "page.py").write_text("\n".join(script))
    assert "Traceback" not in reader(sys.executable, "page.py")


@pytest.mark.docs
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("python examples/from_hyperopt.py", "'shape': "),
        ("python examples/from_sklearn.py", "svc__C"),
        ("python examples/repair_and_export.py", "complete=20"),
        ("python examples/experiments/polynomial.py", "Test RMSE"),
        (
            "dialin run examples/study.yaml -- python examples/train.py --lr {lr} --momentum {momentum}",
            "25 of 25",
        ),
    ],
)
def test_an_example_runs(command, expected, reader):
    assert expected in reader("sh", "-c", command)


@pytest.mark.parametrize("page", PAGES, ids=os.path.basename)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
