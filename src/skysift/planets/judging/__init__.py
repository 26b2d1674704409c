"""The judges, which turn a signal's clues into a probability and a verdict."""
