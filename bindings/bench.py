"""Times -O through Rust, Python, WebAssembly and the command, and checks that the last three give the same bytes.

Run it with the Python that has spirel installed, after `cargo build --release -p time-call` and `cargo xtask npm`.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import resource
import subprocess
import sysconfig
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import spirel

HERE = Path(__file__).parent
GROUPS = [("under 10 kB", 0, 10_000), ("10 to 100 kB", 10_000, 100_000), ("over 100 kB", 100_000, 1 << 32)]
ROUNDS = 5


def fastest(call: Callable[[], object], clock: Callable[[], float]) -> float:
    times = []
    for _ in range(ROUNDS):
        start = clock()
        call()
        times.append(clock() - start)
    return min(times)


def childrens_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def is_optimizable(path: Path) -> bool:
    try:
        spirel.optimize(path.read_bytes())
    except spirel.Error:
        return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", type=Path, help="a folder to search for .spv files")
    parser.add_argument("packed", type=Path, help="the folder of cargo xtask npm")
    parser.add_argument("--time-call", type=Path, default=HERE.parent / "target/release/time-call")
    args = parser.parse_args()
    paths = list(filter(is_optimizable, sorted(args.modules.rglob("*.spv"))))
    in_node = json.loads(subprocess.check_output(["node", HERE / "npm/bench.js", args.packed.resolve(), *paths]))

    rows = []
    for path, wasm in zip(paths, in_node, strict=True):
        data = path.read_bytes()
        line = [str(Path(sysconfig.get_path("scripts"), "spirel")), "opt", "-O", str(path), "-o", "-"]
        expected = subprocess.check_output(line)
        if spirel.optimize(data) != expected or wasm["sha256"] != hashlib.sha256(expected).hexdigest():
            raise SystemExit(f"the results of {path} differ")
        rust = float(subprocess.check_output([args.time_call, "optimize", path]))
        python = fastest(partial(spirel.optimize, data), time.process_time)
        command = fastest(partial(subprocess.check_output, line), childrens_time)
        rows.append((len(data), [rust * 1000, python / rust, wasm["seconds"] / rust, command / rust]))

    print("| Modules | Rust, in ms | Python | WebAssembly | The command |\n| --- | --- | --- | --- | --- |")
    for name, least, most in GROUPS:
        if group := [figures for size, figures in rows if least <= size < most]:
            means = (f"{geometric_mean(column):.2f}" for column in zip(*group, strict=True))
            print(f"| {len(group)} {name} | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
