"""The classifiers: how each method is trained, and the one form in which all are stored."""
