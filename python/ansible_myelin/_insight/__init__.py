"""What Myelin tells an operator about a run. None of it holds task arguments, variables or results."""
