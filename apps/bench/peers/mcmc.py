"""Time NUTS beside NumPyro's and Pyro's, with 4 chains of 1,000 + 1,000 steps, and print the ratios.

    python mcmc.py BIN_FOLDER POSTERIORS_FOLDER [--rounds 3] [--pyro]

It needs numpyro, pyro-ppl and arviz. POSTERIORS_FOLDER has a folder with data.csv for each posterior.
ESS is the least bulk ESS among the latents. NumPyro's compiled time is that of a second run in one process.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

CHAINS, STEPS = 4, 1000
GERMAN, SCHOOLS = "german_credit_logistic", "eight_schools"


def model_of(name: str, data: Any, ppl: Any, dist: Any, xp: Any) -> Callable[[], None]:
    """The same text serves NumPyro and Pyro."""
    x = xp.concatenate([data[:, :-1], xp.ones((len(data), 1))], 1)

    def german() -> None:
        w = ppl.sample("w", dist.Normal(xp.zeros(x.shape[1]), 1.0))
        ppl.sample("y", dist.Bernoulli(logits=x @ w), obs=data[:, -1])

    def schools() -> None:
        mu, tau = ppl.sample("mu", dist.Normal(0.0, 5.0)), ppl.sample("tau", dist.HalfCauchy(5.0))
        z = ppl.sample("z", dist.Normal(xp.zeros(len(data)), 1.0))
        ppl.sample("y", dist.Normal(mu + tau * z, data[:, 0]), obs=data[:, 1])

    return german if name == GERMAN else schools


def least_ess(draws: dict[str, Any]) -> float:
    import arviz

    ess = arviz.ess({name: np.asarray(value) for name, value in draws.items()})
    return min(float(value.min()) for value in ess.values())


def by_numpyro(name: str, data: np.ndarray, seed: int, again: bool) -> dict[str, float]:
    import numpyro

    numpyro.set_host_device_count(CHAINS)
    import jax
    from numpyro.infer import MCMC, NUTS

    model = model_of(name, jax.numpy.asarray(data), numpyro, numpyro.distributions, jax.numpy)
    mcmc = MCMC(NUTS(model), num_warmup=STEPS, num_samples=STEPS, num_chains=1, progress_bar=False)

    # `MCMC.run` would compile its own pmap afresh at each call.
    def chain(key: Any) -> Any:
        mcmc.run(key)
        return mcmc.get_samples()

    run = jax.pmap(chain)
    keys = jax.random.split(jax.random.key(seed), CHAINS)
    jax.block_until_ready(run(keys))
    if not again:
        return {}
    start = time.perf_counter()
    draws = jax.block_until_ready(run(keys))
    return {"seconds": time.perf_counter() - start, "least_ess_bulk": least_ess(draws)}


def by_pyro(name: str, data: np.ndarray, seed: int) -> dict[str, float]:
    """One chain on one thread, counted as if every core had run one as well."""
    import pyro
    import torch

    torch.set_num_threads(1)
    pyro.set_rng_seed(seed)
    kernel = pyro.infer.NUTS(
        model_of(name, torch.tensor(data), pyro, pyro.distributions, torch), jit_compile=True
    )
    mcmc = pyro.infer.MCMC(kernel, STEPS, STEPS, disable_progbar=True)
    start = time.perf_counter()
    mcmc.run()
    seconds = (time.perf_counter() - start) / min(CHAINS, len(os.sched_getaffinity(0)))
    return {"seconds": seconds, "least_ess_bulk": least_ess(mcmc.get_samples(group_by_chain=True))}


def timed(*command: object) -> dict[str, Any]:
    """What the command prints last, if that is JSON, and the time of its whole process."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    start = time.perf_counter()
    text = subprocess.check_output(
        list(map(str, command)), env=environment, text=True, stderr=subprocess.STDOUT
    )
    result = {"process": time.perf_counter() - start, "text": text}
    return result | (json.loads(text.splitlines()[-1]) if text.endswith("}\n") else {})


def by_tool(tool: Path, data: Path, seed: int) -> dict[str, Any]:
    import arviz

    with tempfile.TemporaryDirectory() as folder:
        options = (
            f"--target y --inference nuts --prior-std 1 --no-standardize --verbose --seed {seed}".split()
        )
        result = timed(
            tool,
            "train",
            "logistic",
            data,
            *options,
            "--out",
            f"{folder}/m",
            "--draws-out",
            f"{folder}/draws.csv",
        )
        draws = arviz.from_cmdstan(f"{folder}/draws_*.csv").posterior
        seconds = float(re.findall(r"steps in ([\d.]+) s", result["text"])[0])
        return result | {"seconds": seconds, "least_ess_bulk": least_ess(dict(draws))}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("bin", type=Path)
    parser.add_argument("posteriors", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pyro", action="store_true", help="run Pyro too, once")
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        peer, name, seed = args.child
        data = np.loadtxt(args.posteriors / name / "data.csv", np.float32, delimiter=",", skiprows=1)
        print(
            json.dumps(
                by_pyro(name, data, int(seed))
                if peer == "pyro"
                else by_numpyro(name, data, int(seed), peer == "compiled")
            )
        )
        return

    child = [sys.executable, "-B", __file__, args.bin, args.posteriors, "--child"]
    print(
        "| Posterior | Sampler | Whole process, s | Sampling, s | ESS | ESS a second |\n|---|---|---|---|---|---|"
    )
    for name in GERMAN, SCHOOLS:
        runs: dict[str, list[dict[str, Any]]] = {"logistic": [], "BayesianNet": [], "NumPyro": []}
        for seed in range(args.rounds):
            if name == GERMAN:
                runs["logistic"].append(
                    by_tool(args.bin / "credence", args.posteriors / name / "data.csv", seed)
                )
            runs["BayesianNet"].append(
                timed(
                    args.bin / "credence-bench", "posteriors", name, "--data", args.posteriors, "--seed", seed
                )
            )
            runs["NumPyro"].append(timed(*child, "compiled", name, seed) | timed(*child, "once", name, seed))
        runs["Pyro"] = [timed(*child, "pyro", name, 0) | {"process": np.nan}] if args.pyro else []
        for sampler, results in filter(lambda entry: entry[1], runs.items()):
            process, seconds, ess = (
                statistics.median(result[key] for result in results)
                for key in ("process", "seconds", "least_ess_bulk")
            )
            print(
                f"| {name} | {sampler} | {process:.2f} | {seconds:.3f} | {ess:.0f} | {ess / seconds:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
