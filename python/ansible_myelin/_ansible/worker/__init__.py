"""In a worker: applying updates, running a job and cleaning up."""
