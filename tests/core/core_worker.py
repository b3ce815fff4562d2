"""Prints figures that must not depend on the devices. Optional arguments: coordinator, processes, process id."""

import json
import sys

import jax
import jax.numpy as jnp
import numpy as np

if len(sys.argv) > 1:
    address = sys.argv[1]
    jax.distributed.initialize(address, int(sys.argv[2]), int(sys.argv[3]), coordinator_bind_address=address)

from core_cases import KEY, link, samples
from core_oracles import problem

import jaxmi
from jaxmi.fitting import data
from jaxmi.kernels import devices, estimation
from jaxmi.kernels.components import GaussianLikelihood
from jaxmi.priors.covariance import factored_moments


@jax.jit
def descend(matrices, model):
    def error(A):
        return estimation.squared_errors(GaussianLikelihood(model.measure(A)), model.values, KEY, 101).mean()

    return jax.vmap(lambda A: jax.lax.fori_loop(0, 2, lambda _, A: A - 0.1 * jax.grad(error)(A), A))(matrices)


@jax.jit
def regress(parameters, batch):
    loss = jax.value_and_grad(lambda parameters, batch: jnp.square(batch[0] @ parameters - batch[1]).mean())
    return jnp.hstack(devices.over_batch(loss, parameters, batch))


def placed(prior, A):
    """The same information, from a matrix that is tied to one device or spread over the caller's mesh."""

    def nats(A):
        return jaxmi.mutual_information(A, prior, 1.0, key=KEY, about="label", n_samples=256).value

    by_row = jax.NamedSharding(jax.make_mesh((4,), ("b",), (jax.sharding.AxisType.Explicit,)), jax.P("b"))
    batch = jax.jit(jax.vmap(nats))(jax.device_put(np.stack([A] * 4), by_row))
    return {"placed": [nats(A), jax.jit(nats)(jax.device_put(A, jax.devices()[1])), np.asarray(batch)[3]]}


class Counted:
    """A table on disk, which counts the rows that this process reads."""

    def __init__(self, x):
        self.x, self.shape, self.n_read = x, x.shape, 0

    def __getitem__(self, part):
        self.n_read += len(self.x[part])
        return self.x[part]


def shared_reading():
    """Whether the rows arrive unchanged, how many of 1,000 are read here, and whether a bad cell is refused."""
    data._MOST_ROWS, x = 1024, np.random.default_rng(0).normal(size=(3001, 3))
    table, alone = Counted(x), jaxmi.prepare(x)
    prepared = jaxmi.prepare(table)
    is_same = prepared.fingerprint() == alone.fingerprint()
    is_same &= np.array_equal(prepared.sample.stream.window(0).x, alone.sample.stream.window(0).x)
    table.n_read = 0
    prepared.rows[:1000]
    n_read, x[2900, 1] = table.n_read, np.nan
    try:
        jaxmi.prepare(table)
    except ValueError as error:
        return {"reading": [is_same, n_read, "row 2900, column 1" in str(error)]}


def figures():
    (p, y), mixture = samples(), problem(0, spread=0.35)
    split = jaxmi.Samples(p.means, p.labels, p.weights, shard=True)
    options = {"key": KEY, "n_samples": 1001}
    results = {
        "gradient": jaxmi.mi_gradient(*link(p), about="label", **options),
        "mean": jaxmi.posterior_mean(y, *link(p)),
        "descent": descend(np.stack([mixture.A, 2 * mixture.A]), link(mixture)[1].model),
        "batch": regress(np.ones(3), (p.means[:32], p.means[32:64, 0])),
        "split gradient": jaxmi.mi_gradient(p.A, split, p.noise, about="label", **options),
        "split covariance": factored_moments(split.model).covariance,
        "split mean": jaxmi.posterior_mean(y, p.A, split, p.noise),
    }
    if jax.process_count() == 1:
        results |= placed(link(p)[1], p.A.astype(np.float32))
    else:
        limit = {"n_measurements": 2, "constraint": jaxmi.MatrixPower(1.0), "n_starts": 1, "max_steps": 25}
        results["design"] = jaxmi.optimize(split, 1.0, key=KEY, n_samples=64, **limit).information.value
        results |= shared_reading()
    means = split.model.latent.means
    return {name: np.asarray(value).tolist() for name, value in results.items()} | {
        "devices": len(results["gradient"].devices()),
        "parts": means.size // means.addressable_shards[0].data.size,
    }


if __name__ == "__main__":
    print(json.dumps(figures()))
