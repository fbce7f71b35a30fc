"""In the mux, which holds the connections to targets."""
