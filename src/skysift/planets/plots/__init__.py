"""Matplotlib plots of the results, and the curves behind them."""
