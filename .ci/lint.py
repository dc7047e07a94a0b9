"""Formatting and static checks of the whole tree. `./run lint` calls this with the tools on the path."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build" / "lint"
KEPT_FLAGS = re.compile(r"-(D|I|std=|m(avx|fma)|fopenmp|W(all|extra|shadow))")


def files(*patterns: str) -> list[str]:
    listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard", *patterns], text=True)
    return [name for name in listed.splitlines() if Path(name).exists()]


def sources_of(entry: dict[str, str]) -> list[str]:
    """The project's files that a compile command covers."""
    path = Path(entry["file"])
    if path.parent.name == "Unity":
        return re.findall(r'#include "(.*)"', path.read_text())
    return [str(path)] if path.suffix == ".cpp" else []


def batches() -> dict[str, tuple[list[str], list[str]]]:
    """Sources and flags for each unity batch. Parsing LibTorch dominates, so a batch pays for it once."""
    targets: dict[str, list[dict[str, str]]] = defaultdict(list)
    for entry in json.loads((ROOT / "build" / "compile_commands.json").read_text()):
        target = re.findall(r"([\w-]+)\.dir/", entry["command"])[-1]
        if sources_of(entry):
            targets[f"{target}-{Path(entry['file']).parent.name}" if "tests" in target else target].append(
                entry
            )
    result = {}
    for name, entries in targets.items():
        words = shlex.split(entries[0]["command"])
        flags = [word for word in words if KEPT_FLAGS.match(word)]
        flags += [f"-isystem{path}" for flag, path in pairwise(words) if flag == "-isystem"]
        result[name] = sorted(source for entry in entries for source in sources_of(entry)), flags
    for source in files("tests/stress/*.cpp"):  # Scripts build these.
        result[f"stress-{Path(source).stem}"] = [str(ROOT / source)], result["credence-tests-training"][1]
    return result


def tidy(name: str, sources: list[str], flags: list[str]) -> bool:
    """Runs clang-tidy on a batch, unless its text is the same as at its last clean run."""
    unity, stamp = WORK / f"{name}.cpp", WORK / f"{name}.clean"
    unity.write_text("".join(f'#include "{source}"  // NOLINT\n' for source in sources))
    environment = ROOT / ".env"
    compiler = environment / "bin" / "g++"
    text = subprocess.check_output([compiler, "-E", "-C", *flags, unity])
    digest = hashlib.sha256(text + (ROOT / ".clang-tidy").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == digest:
        return True
    gcc = Path(subprocess.check_output([compiler, "-print-libgcc-file-name"], text=True).strip()).parent
    system = [
        f"--gcc-install-dir={gcc}",
        f"--sysroot={next(environment.glob('*/sysroot'))}",
        f"-isystem{environment}/include",
    ]
    command = [
        "clang-tidy",
        "--quiet",
        f"--config-file={ROOT}/.clang-tidy",
        str(unity),
        "--",
        *flags,
        *system,
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    print(f"clang-tidy {name}: {done.stdout + done.stderr if done.returncode else 'clean'}", flush=True)
    if done.returncode == 0:
        stamp.write_text(digest)
    return done.returncode == 0


def main() -> int:
    os.chdir(ROOT)
    cpp, python = files("*.cpp", "*.h", "*.cu", "*.cuh"), files("*.py")
    if "--fix" in sys.argv:
        return subprocess.call(["clang-format", "-i", *cpp]) or subprocess.call(
            ["ruff", "format", "-q", *python]
        )
    commands = [
        ["clang-format", "--dry-run", "--Werror", *cpp],
        ["shellcheck", "run", ".ci/run", *files("*.sh")],
        ["ruff", "format", "--check", *python],
        ["ruff", "check", *python],
        [
            "mypy",
            "--ignore-missing-imports",
            "--disallow-untyped-defs",
            *(f for f in python if not f.startswith("tests/")),
        ],
    ]
    passed = [subprocess.call(command) == 0 for command in commands]
    WORK.mkdir(exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed += pool.map(lambda item: tidy(item[0], *item[1]), batches().items())
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
