"""Use an exported model with PyTorch alone: python use_export.py MODEL.pt FEATURE..."""

import json
import sys

import torch

files = {"credence.json": ""}
model = torch.jit.load(sys.argv[1], _extra_files=files)
features = json.loads(files["credence.json"])["features"]  # x's columns, in order

row = [
    feature["levels"].index(cell) if "levels" in feature else float(cell)
    for feature, cell in zip(features, sys.argv[2:], strict=True)
]
x = torch.tensor([row], dtype=torch.float64)
print(model.quantile(x, 0.05).item(), model.quantile(x, 0.95).item())
