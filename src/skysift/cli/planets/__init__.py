"""`skysift planets`."""

from skysift.cli import common
from skysift.cli.planets.judges import evaluate, simulate, train
from skysift.cli.planets.limits import limits
from skysift.cli.planets.search import search

app = common.make_app("Find planets in radial velocities.")
for command in (search, limits, simulate, train, evaluate):
    app.command()(command)
