"""What the controller and its workers both use."""
