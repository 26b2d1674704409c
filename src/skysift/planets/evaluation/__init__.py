"""Comparing the judges on simulated stars, as chapter 3 of Nieto (2020) does."""
