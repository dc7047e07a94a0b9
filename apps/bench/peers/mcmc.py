"""Run NUTS on real posteriors beside CmdStan's, compare the draws, and print the ratios of their speeds.

    python mcmc.py BIN_FOLDER POSTERIORS_FOLDER WORK_FOLDER [NAME...]

It needs arviz and pandas, and the variable CMDSTAN. POSTERIORS_FOLDER has a folder for each posterior, with
data.csv or data.json.gz, and perhaps a reference.csv. Both samplers run four chains at their defaults, on as
many threads as there are cores. Stan's time leaves out its compilation. Its results are kept in WORK_FOLDER,
and used again if they are there.
"""

import gzip
import json
import os
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import arviz
import numpy as np
import pandas as pd
from harness import ENVIRONMENT, parser_of

CHAINS = 4
PATIENCE = 30  # A run of nutpie is given up after so many seconds.
PROGRAMS = Path(__file__).parent / "stan"
QUIET: dict[str, Any] = {"env": ENVIRONMENT, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
Draws = dict[str, np.ndarray]


def write_data(source: Path, work: Path) -> None:
    """Both samplers read the same data.json."""
    work.mkdir(parents=True, exist_ok=True)
    if (source / "data.csv").exists():
        (work / "data.json").write_text(json.dumps(pd.read_csv(source / "data.csv").to_dict("list")))
    else:
        (work / "data.json").write_bytes(gzip.decompress((source / "data.json.gz").read_bytes()))


def read_draws(work: Path, stem: str) -> Draws:
    """Each number's draws, as [chains, draws]."""
    chains = [pd.read_csv(path, comment="#") for path in sorted(work.glob(f"{stem}_*.csv"))]
    draws = {name: np.stack([own[name] for own in chains]) for name in chains[0] if not name.endswith("__")}
    return comparable(work.name, draws)


def comparable(posterior: str, draws: Draws) -> Draws:
    """Sorts an unordered mixture's components by their means, and leaves out what is constant."""
    if posterior == "normal_mixture":
        parts = [[name for name in draws if name.startswith(part)] for part in ("mu", "sigma", "theta")]
        order = np.argsort([draws[name] for name in parts[0]], axis=0)
        for names in parts:
            draws |= dict(
                zip(names, np.take_along_axis(np.stack([draws[n] for n in names]), order, 0), strict=True)
            )
    if posterior == "horseshoe":  # Its half-Cauchy scales have no mean or variance, but their logs do.
        draws |= {name: np.log(draws[name]) for name in draws if name.startswith(("lambda", "tau"))}
    return {name: values for name, values in draws.items() if values.std() > 1e-12}


def run_stan(work: Path, seed: int) -> float:
    """Returns the seconds that the chains took."""
    program, record = work / "model", work / f"stan{seed}.seconds"
    if not program.exists():
        shutil.copy(PROGRAMS / f"{work.name}.stan", work / "model.stan")
        flags = [
            "STANCFLAGS=--O1",
            "STAN_CPP_OPTIMS=true",
            "STAN_NO_RANGE_CHECKS=true",
            "CXXFLAGS=-march=native",
        ]
        subprocess.run(["make", "-C", os.environ["CMDSTAN"], program, *flags], check=True, **QUIET)

    def chain(number: int) -> None:
        files = ["data", f"file={work}/data.json", "output", f"file={work}/stan{seed}_{number}.csv"]
        command = [str(program), "sample", f"id={number}", "random", f"seed={seed + 1}", *files]
        subprocess.run(command, check=True, **QUIET)

    if not record.exists():
        start = time.perf_counter()
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(chain, range(1, CHAINS + 1)))
        record.write_text(str(time.perf_counter() - start))
    return float(record.read_text())


def run_nutpie(work: Path) -> float:
    """Returns the least ESS a second of the better of nutpie's two kinds of adaptation, without compilation."""
    import nutpie
    from pymc_models import model_of

    record = work / "nutpie.rate"
    if not record.exists():
        model = model_of(work.name, json.loads((work / "data.json").read_text()))
        compiled, rates = nutpie.compile_pymc_model(model), []
        names = [variable.name for variable in model.free_RVs + model.deterministics]
        for adaptation in ("low_rank", "diag"):
            start = time.perf_counter()
            options = {
                "chains": CHAINS,
                "cores": len(os.sched_getaffinity(0)),
                "seed": 1,
                "progress_bar": False,
            }
            run = nutpie.sample(compiled, adaptation=adaptation, blocking=False, **options)
            try:
                posterior = run.wait(timeout=PATIENCE).posterior
            except TimeoutError:
                run.cancel()
                continue
            seconds = time.perf_counter() - start
            flat = {
                name: posterior[name].values.reshape(CHAINS, posterior.sizes["draw"], -1) for name in names
            }
            draws = {
                f"{name}.{j + 1}": own[:, :, j] for name, own in flat.items() for j in range(own.shape[2])
            }
            rates.append(summary(comparable(work.name, draws))["ess"].min() / seconds)
        record.write_text(str(max(rates, default=np.nan)))
    return float(record.read_text())


def run_credence(bench: Path, work: Path, seed: int) -> dict[str, Any]:
    command = [
        bench,
        "posteriors",
        work.name,
        "--data",
        work.parent,
        "--seed",
        seed,
        "--draws-out",
        "own.csv",
    ]
    return dict(json.loads(subprocess.check_output(list(map(str, command)), env=ENVIRONMENT)))


def summary(draws: Draws) -> pd.DataFrame:
    """Each number's mean and standard deviation, their Monte Carlo errors, and the bulk ESS."""
    values = np.stack(list(draws.values()), -1)
    data = arviz.from_dict({"posterior": {"x": values}})
    columns = {"mean": values.mean((0, 1)), "sd": values.std((0, 1)), "ess": arviz.ess(data)["x"]}
    errors = {f"{name}_error": arviz.mcse(data, method=name)["x"] for name in ("mean", "sd")}
    return pd.DataFrame(columns | errors, index=list(draws))


def published(source: Path) -> pd.DataFrame:
    table = pd.read_csv(source / "reference.csv", index_col="parameter")
    table.index = table.index.str.replace(r"[\[,]", ".", regex=True).str.rstrip("]")
    return table.assign(mean_error=0.01 * table["sd"], sd_error=0.01 * table["sd"])


def worst_error(own: pd.DataFrame, reference: pd.DataFrame, figure: str) -> float:
    """The largest error past three standard errors of the two runs, in the reference's standard deviations."""
    own = own.loc[reference.index]
    noise = np.hypot(own[f"{figure}_error"], reference[f"{figure}_error"])
    return max(0.0, float((((own[figure] - reference[figure]).abs() - 3 * noise) / reference["sd"]).max()))


def main() -> None:
    parser = parser_of(__doc__)
    for folder in ("bin", "posteriors", "work"):
        parser.add_argument(folder, type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument(
        "--seeds", type=int, default=3, help="a run of Stan that takes over 20 s has only one"
    )
    parser.add_argument("--nutpie", action="store_true", help="add the ratio to nutpie, which needs pymc")
    args = parser.parse_args()
    print(
        "| Posterior | Seconds | ESS | Stan's seconds | Stan's ESS | Ratio | To nutpie | Error of a mean | Of a spread |"
    )
    print("|---" * 9 + "|")
    ratios = []
    for name in args.names or sorted(folder.name for folder in args.posteriors.iterdir()):
        source, work = args.posteriors / name, args.work.resolve() / name
        write_data(source, work)
        own: list[tuple[float, float]] = []
        stan: list[tuple[float, float]] = []
        reference = published(source) if (source / "reference.csv").exists() else None
        errors = [0.0, 0.0]
        for seed in range(args.seeds):
            if (PROGRAMS / f"{name}.stan").exists() and (not stan or stan[0][0] < 20):
                seconds = run_stan(work, seed)
                peer = summary(read_draws(work, f"stan{seed}"))
                stan.append((seconds, peer["ess"].min()))
                reference = peer if reference is None else reference
            seconds = run_credence(args.bin / "credence-bench", work, seed)["seconds"]
            found = summary(read_draws(work, "own"))
            own.append((seconds, found["ess"].min()))
            errors = np.maximum(errors, [worst_error(found, reference, of) for of in ("mean", "sd")]).tolist()
        cells = [name]
        for runs in own, stan:
            seconds, ess = np.median(runs, axis=0) if runs else (0, 0)
            cells += [f"{seconds:.3g}", f"{ess:.0f}"] if runs else ["", ""]
        if stan:
            rates = [statistics.median(ess / seconds for seconds, ess in runs) for runs in (own, stan)]
            ratios.append(rates[0] / rates[1])
            cells += [f"{ratios[-1]:.1f}", f"{rates[0] / run_nutpie(work):.1f}" if args.nutpie else ""]
        cells += ["", ""] * (not stan) + [f"{errors[0]:.2f}", f"{errors[1]:.0%}"]
        print("| " + " | ".join(cells) + " |", flush=True)
    if ratios:
        print(f"Geometric mean of the ratios: {statistics.geometric_mean(ratios):.1f}")


if __name__ == "__main__":
    main()
