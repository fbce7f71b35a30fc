"""Which plugins may share a worker or a thread."""
