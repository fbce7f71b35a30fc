"""What passes between the controller and a worker."""
