"""conductor turns a plan into tested commits on a branch."""
