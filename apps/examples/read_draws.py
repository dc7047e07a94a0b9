"""Opens the chains that `write_draws` or `--draws-out NAME.csv` wrote, in ArviZ: read_draws.py NAME"""

import sys
from pathlib import Path

import arviz
import numpy as np
import pandas as pd

STATISTICS = {"lp__": "lp", "energy__": "energy", "divergent__": "diverging", "treedepth__": "tree_depth"}

stem = Path(sys.argv[1])
chains = [pd.read_csv(path, comment="#") for path in sorted(stem.parent.glob(f"{stem.name}_[0-9]*.csv"))]
values = np.stack(chains)  # [chains, draws, columns]
names = chains[0].columns.str.split(".")
groups: dict[str, dict[str, np.ndarray]] = {"posterior": {}, "sample_stats": {}}
for name, last in {parts[0]: parts[1:] for parts in names}.items():
    own = values[:, :, names.str[0] == name].reshape(*values.shape[:2], *map(int, last), order="F")
    groups["sample_stats" if name.endswith("__") else "posterior"][STATISTICS.get(name, name)] = own
draws = arviz.from_dict(groups)
print(arviz.summary(draws, round_to="none").to_csv())
