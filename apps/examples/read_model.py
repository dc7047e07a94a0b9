"""Read a model file with safetensors alone: python read_model.py MODEL.safetensors"""

import json
import sys

from safetensors import safe_open

with safe_open(sys.argv[1], "numpy") as file:
    description = json.loads(file.metadata()["credence"])  # what `credence info --json` prints
    print(description["model"], description["options"])
    for name in file.offset_keys():
        print(name, file.get_tensor(name).shape)
