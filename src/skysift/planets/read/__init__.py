"""Read radial velocities from the files that astronomers have."""

from skysift.planets.read.joining import combine, read_combined
from skysift.planets.read.options import ReadOptions
from skysift.planets.read.stars import Source, Velocities, read_velocities

__all__ = [
    "ReadOptions",
    "Source",
    "Velocities",
    "combine",
    "read_combined",
    "read_velocities",
]
