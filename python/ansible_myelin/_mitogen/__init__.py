"""The only code that touches Mitogen's internals. `support` lists the points of contact."""
