"""The stability and the neighbours of chosen sites."""

import dataclasses

import numpy as np
import pytest

import jaxmi

RNG = np.random.default_rng(0)
SOURCES = RNG.standard_normal((400, 3))
# Columns 2 to 4 and 9 see the first source, 6 the second, and the rest nothing that matters.
X = RNG.standard_normal((400, 40))
X[:, [2, 3, 4, 9]], X[:, 6] = SOURCES[:, :1], SOURCES[:, 1]
TARGET = SOURCES.sum(1)
DATA = jaxmi.prepare(X, targets=TARGET)


def selected(columns, select, parameters=None):
    design = jaxmi.fit_decoder(np.eye(40)[columns], DATA, noise_cov=0.01, decoders="mixture")
    return dataclasses.replace(design, constraint=select, parameters=np.array(parameters or columns))


@pytest.fixture(scope="module")
def design():
    return selected([3, 6, 20], jaxmi.Select())


def test_a_needed_site_is_stable_and_an_idle_one_is_not(design):
    first, second, idle = jaxmi.site_stability(design, DATA, positions=np.arange(40))
    assert (first.number, first.neighbours, first.stability) == (3, (2, 4), 1)
    assert (second.neighbours, second.stability, set(second.choices)) == ((), 1, {6})
    assert not first.is_rough
    assert idle.is_rough
    assert idle.stability < 0.5


def test_without_positions_any_allowed_site_may_stand_in(design):
    assert set(jaxmi.site_stability(design, X, targets=TARGET)[0].neighbours) == {2, 4, 9}
    limited = dataclasses.replace(design, constraint=jaxmi.Select(forbidden=[2], spacing=3))
    assert jaxmi.site_stability(limited, DATA)[0].neighbours == ()
    assert set(jaxmi.site_stability(limited, DATA)[0].choices) <= {3, 9}


def test_a_sensor_is_judged_by_all_its_columns_together():
    sensors = ["a"] * 2 + ["b"] * 3 + ["c"] * 5 + ["d"] * 30
    [site] = jaxmi.site_stability(selected([2, 3, 4], jaxmi.Select(sensors=sensors), ["b"]), DATA)
    assert (site.number, site.neighbours, site.is_rough) == (1, (2,), True)


def test_bad_requests_are_refused(design):
    with pytest.raises(ValueError, match="positions"):
        jaxmi.site_stability(design, DATA, positions=[1, 2])
    with pytest.raises(ValueError, match="Select"):
        jaxmi.site_stability(dataclasses.replace(design, constraint=None), DATA)
