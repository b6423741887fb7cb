"""The parts of `benchmarks/run.py`."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# The server's tests know how to start and call one.
sys.path.append(str(ROOT))
