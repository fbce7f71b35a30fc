"""Makes Myelin run as if the module that BENCH_WITHOUT names had been emptied."""

import os
import sys
from types import SimpleNamespace

if name := os.environ.get("BENCH_WITHOUT"):
    sys.modules[name] = SimpleNamespace(SEAMS=(), install=lambda: None)
