"""The model of one star: orbits, zero points, a trend, activity and correlated noise."""
