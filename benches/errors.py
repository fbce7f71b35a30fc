class BenchError(Exception):
    """A run that gives no trustworthy figure, with the reason."""
