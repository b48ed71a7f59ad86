"""Random actions, as a baseline."""

from pacgym.agents.search.candidates import given
from pacgym.agents.search.space import Acting

RANDOM = given("random", "a random action in each trial", lambda target: Acting(target.lies))
