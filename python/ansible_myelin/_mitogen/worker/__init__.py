"""In a worker: its calls to the mux."""
