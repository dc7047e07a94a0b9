"""The posteriors of the folder stan, in PyMC, for nutpie. The variables have the same names."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

Data = dict[str, Any]


def radon_all(d: Data) -> None:
    mu, spread = pm.Normal("mu_alpha", 0, 10), pm.HalfNormal("sigma_alpha", 1)
    alpha = pm.Deterministic("alpha", mu + spread * pm.Normal("alpha_raw", shape=int(d["J"])))
    beta = pm.Normal("beta", 0, 10, shape=2)
    mean = alpha[d["county_idx"] - 1] + beta[0] * d["log_uppm"] + beta[1] * d["floor_measure"]
    pm.Normal("y", mean, pm.HalfNormal("sigma_y", 1), observed=d["log_radon"])


def election88(d: Data) -> None:
    x = np.column_stack(
        [np.ones(d["N"]), d["black"], d["female"], d["v_prev_full"], d["female"] * d["black"]]
    )
    logit = x @ pm.Normal("beta", 0, 100, shape=5)
    for name, column in zip("abcde", ["age", "edu", "age_edu", "state", "region_full"], strict=True):
        sigma = pm.Uniform(f"sigma_{name}", 0, 100)
        logit += pm.Normal(name, 0, sigma, shape=int(d[f"n_{column}"]))[d[column] - 1]
    pm.Bernoulli("y", logit_p=logit, observed=d["y"])


def hier_2pl(d: Data) -> None:
    theta = pm.Normal("theta", shape=int(d["J"]))
    mu, tau = pm.Normal("mu", 0, [1, 5]), pm.Exponential("tau", 0.1, shape=2)
    r = 2 * pm.Beta("share", 4, 4) - 1
    factor = pt.stack([[tau[0], 0], [tau[1] * r, tau[1] * pt.sqrt(1 - r**2)]])
    xi = pm.MvNormal("xi", mu, chol=factor, shape=(int(d["I"]), 2))
    item, pupil = d["ii"] - 1, d["jj"] - 1
    pm.Bernoulli("y", logit_p=pt.exp(xi[:, 0])[item] * (theta[pupil] - xi[:, 1][item]), observed=d["y"])


def glmm_poisson(d: Data) -> None:
    x = d["year"][:, None] ** np.arange(1, 4)
    eps = pm.Normal("eps", 0, pm.Uniform("sigma", 0, 5), shape=len(x))
    log_rate = pm.Uniform("alpha", -20, 20) + x @ pm.Uniform("beta", -10, 10, shape=3) + eps
    pm.Poisson("y", pt.exp(log_rate), observed=d["C"])


def horseshoe(d: Data) -> None:
    tau = pm.HalfStudentT("tau", nu=d["nu_global"], sigma=2 * d["scale_global"])
    local = tau * pm.HalfStudentT("lambda", nu=d["nu_local"], sigma=1, shape=int(d["d"]))
    c = d["slab_scale"] * pt.sqrt(pm.InverseGamma("caux", d["slab_df"] / 2, d["slab_df"] / 2))
    beta = c * pm.Normal("z", shape=int(d["d"])) * local / pt.sqrt(c**2 + local**2)
    pm.Bernoulli("y", logit_p=pm.Normal("beta0", 0, d["scale_icept"]) + d["x"] @ beta, observed=d["y"])


def normal_mixture(d: Data) -> None:
    k = int(d["K"])
    theta, mu = pm.Dirichlet("theta", np.ones(k)), pm.Normal("mu", 0, 10, shape=k)
    pm.NormalMixture("y", theta, mu, pm.Uniform("sigma", 0, 10, shape=k), observed=d["y"])


def diamonds(d: Data) -> None:
    x = d["X"][:, 1:] - d["X"][:, 1:].mean(0)
    mean = pm.StudentT("Intercept", nu=3, mu=8, sigma=10) + x @ pm.Normal("b", shape=x.shape[1])
    pm.Normal("y", mean, pm.HalfStudentT("sigma", nu=3, sigma=10), observed=d["Y"])


def gp_poisson(d: Data) -> None:
    x, rho, alpha = d["x"], pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2)
    covariance = alpha**2 * pt.exp(-0.5 * (x[:, None] - x) ** 2 / rho**2) + 1e-10 * np.eye(len(x))
    f = pm.Deterministic("f", pt.linalg.cholesky(covariance) @ pm.Normal("f_tilde", shape=len(x)))
    pm.Poisson("y", pt.exp(f), observed=d["k"])


def arma11(d: Data) -> None:
    y, mu, phi, theta = d["y"], pm.Normal("mu", 0, 10), pm.Normal("phi", 0, 2), pm.Normal("theta", 0, 2)
    surprises = y - mu - phi * pt.concatenate([[mu], y[:-1]])
    errors, _ = pytensor.scan(lambda s, e, t: s - t * e, surprises, pt.zeros(()), theta)
    pm.Potential("y", pm.logp(pm.Normal.dist(0, pm.HalfCauchy("sigma", 2.5)), errors))


def hmm(d: Data) -> None:
    moves = pt.log(pt.stack([pm.Dirichlet(name, np.ones(2)) for name in ("theta1", "theta2")]))
    mu = pm.Normal("mu", [3, 10], transform=pm.distributions.transforms.ordered, initval=[3, 10])
    emissions = -0.5 * (d["y"][:, None] - mu) ** 2
    forward, _ = pytensor.scan(
        lambda e, f, m: pt.logaddexp(f[0] + m[0], f[1] + m[1]) + e, emissions[1:], emissions[0], moves
    )
    pm.Potential("y", pt.logsumexp(forward[-1]))


def model_of(name: str, data: Data) -> pm.Model:
    build: Callable[[Data], None] = globals()[name]
    with pm.Model() as model:
        build({key: np.asarray(value) for key, value in data.items()})
    return model
