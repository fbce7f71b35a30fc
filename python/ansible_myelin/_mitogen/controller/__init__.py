"""In the controller: starting, replacing and stopping muxes."""
