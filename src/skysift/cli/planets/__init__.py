"""`skysift planets`."""

from skysift.cli import common
from skysift.cli.planets.judges import simulate, train
from skysift.cli.planets.search import search

app = common.make_app("Find planets in radial velocities.")
for command in (search, simulate, train):
    app.command()(command)
