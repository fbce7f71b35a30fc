"""The pool in the controller: scheduling, limits and handles on workers."""
