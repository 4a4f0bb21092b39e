"""Runs every benchmark, or those that are named, each in a process of its own."""

import subprocess
import sys

import psutil

NAMES = (
    *("overhead", "wall_time", "launch", "long_runs", "history", "compare", "report"),
    *("imports", "large_plans", "analytics_load", "log_reading", "slices"),
)
ONLY_BY_NAME = ("false_alarms",)

for name in sys.argv[1:] or NAMES:
    if name not in (known := (*NAMES, *ONLY_BY_NAME)):
        sys.exit(f"There is no benchmark “{name}”. Choose from {', '.join(known)}.")
    print(f"\n== {name}", flush=True)
    psutil.cpu_times_percent()
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
    print(f"The hypervisor took {psutil.cpu_times_percent().steal:.0f}% of the CPUs meanwhile.")
