import contextlib
import os
import shutil

import jax
import pytest
from cli_cases import TREES, jaxmi_command, trees

import jaxmi


@pytest.fixture(scope="session")
def cache_variables(tmp_path_factory):
    """With these set, a command that runs in this process leaves JAX's settings as they are for other tests."""
    folder = jax.config.jax_compilation_cache_dir or str(tmp_path_factory.mktemp("compiled"))
    return {"JAX_COMPILATION_CACHE_DIR": folder, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}


@contextlib.contextmanager
def _working_in(folder, variables):
    trees().to_csv(folder / "trees.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name in [name for name in os.environ if name.startswith("SLURM_") or name.lower().endswith("_proxy")]:
            patch.delenv(name)
        for name, value in variables.items():
            patch.setenv(name, value)
        yield folder


@pytest.fixture(autouse=True)
def here(tmp_path, cache_variables):
    """Each test works in a folder of its own, which holds trees.csv."""
    with _working_in(tmp_path, cache_variables):
        yield tmp_path


@pytest.fixture(scope="session")
def first_run(tmp_path_factory, cache_variables):
    with _working_in(tmp_path_factory.mktemp("first"), cache_variables) as folder:
        options = "--measurements 2 --snr-db 15 --features linear --check-gradient --tolerances 0.03 --seed 3"
        result = jaxmi_command(f"train {TREES} {options} --json --out run")
    assert result.status == 0, result.err
    return folder / "run", result


@pytest.fixture
def run(first_run, here):
    """A finished linear design for the trees, in the folder `run`."""
    return shutil.copytree(first_run[0], here / "run")


@pytest.fixture
def asked(monkeypatch):
    """The arguments that a command gives to the library, which is stopped there to save the training."""

    def ask(line):
        arguments = {}

        def stop(**given):
            arguments.update(given)
            raise SystemExit

        monkeypatch.setattr(jaxmi, "sweep", stop)
        result = jaxmi_command(line)
        assert arguments, result.err
        return arguments

    return ask
