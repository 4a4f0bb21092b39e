"""Runs every benchmark, or those that are named, each in a process of its own."""

import subprocess
import sys

NAMES = (
    *("overhead", "wall_time", "launch", "long_runs"),
    *("history", "compare", "imports", "analytics_load"),
)

for name in sys.argv[1:] or NAMES:
    if name not in NAMES:
        sys.exit(f"There is no benchmark “{name}”. Choose from {', '.join(NAMES)}.")
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
