"""The first cell of each notebook, on images with different versions of jax."""

import importlib.metadata
import importlib.util
import json
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("notebook", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_the_install_cell_pins_only_a_jax_that_jaxmi_accepts(notebook, monkeypatch):
    cells = json.loads(notebook.read_text(encoding="utf-8"))["cells"]
    code = next("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert next(one for one in requirements if one.startswith("jax>")).removeprefix("jax") in code

    def pins(jax):
        scope = {}
        with monkeypatch.context() as patch:
            patch.setattr(importlib.metadata, "version", lambda name: jax)
            patch.setattr(importlib.util, "find_spec", {"jaxlib": True, "jax_cuda12_plugin": True}.get)
            exec(code.replace('SOURCE = ""', 'SOURCE = "."').replace("%pip", "#"), scope)
        return scope["pins"]

    assert [pins(one) for one in ("0.12.2", "0.13")] == ["jax==0.12.2 jaxlib==0.12.2", "jax==0.13 jaxlib==0.13"]
    assert [pins(one) for one in ("0.5.3", "0.10.2")] == ['"jax[cuda12]"'] * 2
