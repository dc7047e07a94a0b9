"""Writes reference_values.json from SciPy and, for what it lacks, PyTorch. Run it after adding a case."""

import json
from pathlib import Path

import numpy as np
import torch
from scipy import special, stats

SHARES = [[0.2, 0.3, 0.5], [0.01, 0.9, 0.09]]
LOGITS = [0.3, -1.0, 0.8]
PROBS = special.softmax(LOGITS)
COUNTS = [0, 1, 4, 40, -1, 0.5]
POSITIVE = [1e-3, 0.7, 3.0, 60.0, -1.0]
REAL = [-50.0, -1.0, 0.4, 7.0]


def of_scipy(parameters, frozen, values):
    density = frozen.logpmf if hasattr(frozen, "logpmf") else frozen.logpdf
    case = {"parameters": parameters, "values": values, "log_prob": [density(value) for value in values]}
    for name, method in [("mean", "mean"), ("variance", "var"), ("entropy", "entropy")]:
        if callable(getattr(frozen, method, None)):
            case[name] = getattr(frozen, method)()
    return case


def of_torch(parameters, make, values):
    tensors = [torch.tensor(parameter, dtype=torch.float64) for parameter in parameters]
    log_prob = make(*tensors).log_prob(torch.tensor(values, dtype=torch.float64))
    return {"parameters": parameters, "values": values, "log_prob": log_prob.tolist()}


def cases():
    relaxed = torch.distributions.relaxed_categorical
    rows, columns = np.array([[1.0, 0], [2, 1]]), np.array([[0.5, 0, 0], [0.3, 1, 0], [-1, 0.2, 2]])
    center = np.arange(6.0).reshape(2, 3)
    matrices = stats.matrix_normal(center, rows @ rows.T, columns @ columns.T)
    return {
        "Normal": of_scipy([0.5, 2.0], stats.norm(0.5, 2), REAL),
        "Laplace": of_scipy([0.5, 2.0], stats.laplace(0.5, 2), REAL),
        "Cauchy": of_scipy([0.5, 2.0], stats.cauchy(0.5, 2), REAL),
        "StudentT": of_scipy([9.5, 0.5, 2.0], stats.t(9.5, 0.5, 2), REAL),
        "FoldNormal": of_scipy([1.5, 2.0], stats.foldnorm(0.75, scale=2), POSITIVE),
        "HalfNormal": of_scipy([2.0], stats.halfnorm(scale=2), POSITIVE),
        "HalfCauchy": of_scipy([2.0], stats.halfcauchy(scale=2), POSITIVE),
        "LogNormal": of_scipy([0.5, 0.4], stats.lognorm(0.4, scale=np.exp(0.5)), POSITIVE),
        "ExpOfNormal": of_scipy([0.5, 0.4], stats.lognorm(0.4, scale=np.exp(0.5)), POSITIVE),
        "Exponential": of_scipy([2.0], stats.expon(scale=0.5), POSITIVE),
        "Gamma": of_scipy([0.7, 2.0], stats.gamma(0.7, scale=0.5), POSITIVE),
        "InverseGamma": of_scipy([9.0, 2.0], stats.invgamma(9, scale=2), POSITIVE),
        "Uniform": of_scipy([-1.0, 3.0], stats.uniform(-1, 4), REAL),
        "Beta": of_scipy([0.8, 2.5], stats.beta(0.8, 2.5), [1e-4, 0.3, 0.999, 1.2]),
        "Bernoulli": of_scipy([0.4], stats.bernoulli(special.expit(0.4)), [0, 1]),
        "Poisson": of_scipy([2.5], stats.poisson(2.5), COUNTS),
        "Binomial": of_scipy([12.0, -0.4], stats.binom(12, special.expit(-0.4)), COUNTS),
        "NegativeBinomial": of_scipy([3.0, 1.5], stats.nbinom(1.5, 1.5 / 4.5), COUNTS),
        "PoissonByLog": of_scipy([0.9], stats.poisson(np.exp(0.9)), COUNTS),
        "NegativeBinomialByLog": of_scipy([1.0, 1.5], stats.nbinom(1.5, 1.5 / (1.5 + np.e)), COUNTS),
        "HalfStudentT": {
            "parameters": [3.5, 2.0],
            "values": POSITIVE[:-1],
            "log_prob": np.log(2) + stats.t(3.5, scale=2).logpdf(POSITIVE[:-1]),
        },
        "Dirichlet": of_scipy([[0.8, 2.0, 3.0]], stats.dirichlet([0.8, 2, 3]), SHARES),
        "Multinomial": of_scipy(
            [6.0, LOGITS], stats.multinomial(6, PROBS), [[1, 2, 3], [0, 0, 6], [1, 1, 1]]
        ),
        "OneHotCategorical": of_scipy([LOGITS], stats.multinomial(1, PROBS), [[0, 1, 0], [1, 1, 0]]),
        "MatrixNormal": of_scipy([center, rows, columns], matrices, [center + 1, -center]),
        "BinConcrete": of_torch(
            [0.7, 0.4], lambda t, x: torch.distributions.RelaxedBernoulli(t, logits=x), [1e-4, 0.3, 0.99]
        ),
        "Concrete": of_torch(
            [0.7, LOGITS], lambda t, x: relaxed.RelaxedOneHotCategorical(t, logits=x), SHARES
        ),
        "ExpConcrete": of_torch(
            [0.7, LOGITS], lambda t, x: relaxed.ExpRelaxedCategorical(t, logits=x), np.log(SHARES).tolist()
        ),
    }


def tails():
    """Points far into both tails, and near the middle, where a continued fraction is slowest."""
    frozen = {
        "Normal": stats.norm(1, 2),
        "LogNormal": stats.lognorm(2, scale=np.e),
        "Exponential": stats.expon(scale=0.5),
        "Laplace": stats.laplace(1, 2),
        "Cauchy": stats.cauchy(1, 2),
        "StudentT": stats.t(2.5, 1, 2),
        "StudentT1000": stats.t(1000, 1, 2),
        "Gamma": stats.gamma(0.3, scale=0.5),
        "Gamma1000": stats.gamma(1000, scale=0.5),
        "Beta": stats.beta(0.8, 1000),
        "Beta1000": stats.beta(1000, 1000),
        "Poisson": stats.poisson(3),
        "Binomial": stats.binom(1000, 0.5),
        "NegativeBinomial": stats.nbinom(1.5, 1.5 / 101.5),
    }
    levels = np.array([1e-9, 0.01, 0.3, 0.45, 0.5])
    points = {name: np.concatenate([own.ppf(levels), own.isf(levels)]) for name, own in frozen.items()}
    return {
        f"tails of {name}": {
            "values": points[name],
            "below": own.logcdf(points[name]),
            "above": own.logsf(points[name]),
        }
        for name, own in frozen.items()
    }


def text_of(numbers):
    """Flat, and as text, since JSON has no infinity."""
    return {
        "shape": np.shape(numbers),
        "numbers": " ".join(map(repr, np.ravel(numbers).astype(float).tolist())),
    }


if __name__ == "__main__":
    lines = []
    for name, case in (cases() | tails()).items():
        fields = {
            key: list(map(text_of, value)) if key == "parameters" else text_of(value)
            for key, value in case.items()
        }
        lines.append(f"{json.dumps(name)}: {json.dumps(fields)}")
    Path(__file__).with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
