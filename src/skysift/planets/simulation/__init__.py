"""Simulated stars with known planets, to train and test the judges on."""
