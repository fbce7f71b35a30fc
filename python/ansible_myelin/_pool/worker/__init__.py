"""The pool in a worker: the loop that serves jobs, and the check after each."""
