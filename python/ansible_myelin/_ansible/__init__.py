"""The only code that touches ansible-core's internals. `support` lists every point of contact."""
