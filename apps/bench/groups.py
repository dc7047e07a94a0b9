"""Time a varying-intercept regression on more and more rows, and give the peak memory of its process.

    python groups.py TOOL [ROWS...]

The rows have a target, one number and one of 200 groups. The data's size is that of three float64 columns.
"""

import argparse
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np


def fit(tool: Path, rows: int, folder: Path) -> tuple[float, float, float, int]:
    """Returns the seconds of the process and of sampling, the least ESS, and the peak memory in bytes."""
    rng = np.random.default_rng(0)
    x, group = rng.normal(size=rows), rng.integers(200, size=rows)
    y = 1 + 0.5 * x + rng.normal(size=200)[group] + rng.normal(size=rows)
    data, model = folder / "rows.csv", folder / "model"
    np.savetxt(data, np.column_stack([y, x, group]), ["%.6f", "%.6f", "%d"], ",", header="y,x,g", comments="")
    command = [tool, "train", "regression", data, "--formula", "y ~ x + (1 | g)", "--out", model, "--verbose"]
    start = time.perf_counter()
    # A forked child would begin with this process's memory as its peak.
    said = subprocess.run(
        ["time", "-f", "peak %M", *map(str, command)], capture_output=True, text=True, check=True
    ).stderr
    seconds = time.perf_counter() - start
    ess = json.loads(subprocess.check_output([tool, "info", model, "--json"]))["diagnostics"]["ess"]
    return seconds, float(re.findall(r"steps in ([\d.]+) s", said)[0]), ess, 1024 * int(said.split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tool", type=Path)
    parser.add_argument("rows", type=int, nargs="*", default=[10_000, 100_000, 1_000_000])
    args = parser.parse_args()
    print(
        "| Rows | Whole process, s | Sampling, s | Least ESS | Memory beyond that of 1,000 rows, MB | Data, MB |"
    )
    print("|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        least = fit(args.tool, 1000, Path(folder))[3]
        for rows in args.rows:
            whole, sampling, ess, peak = fit(args.tool, rows, Path(folder))
            print(
                f"| {rows:,} | {whole:.1f} | {sampling:.1f} | {ess:.0f} | {(peak - least) / 1e6:.0f} | {24 * rows / 1e6:.3g} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
