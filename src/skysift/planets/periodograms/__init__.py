"""The Lomb-Scargle periodogram and its false-alarm probabilities."""
