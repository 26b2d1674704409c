"""Networks, the training loop, genetic selection, calibration, metrics and model files."""
