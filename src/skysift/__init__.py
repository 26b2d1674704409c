"""Sift astronomical surveys with neural networks."""
