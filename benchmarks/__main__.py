"""Run the benchmarks that are named, or all of them: python -m benchmarks [peers] [scale] ..."""

import subprocess
import sys

NAMES = ("peers", "paper_network", "scale", "commands", "harness", "report", "calibration", "other_tables", "awkward")

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(NAMES):
        sys.exit(f"Choose from: {', '.join(NAMES)}.")
    for name in sys.argv[1:] or NAMES:
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
