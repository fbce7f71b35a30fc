"""In the controller: the strategy's hooks, describing a job, publishing changes and taking results."""
