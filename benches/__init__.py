"""Benchmarks. Run `python -m benches --help` from the top of the repository."""
