"""The services of the loop."""

# Those that take jobs. They gain from more replicas, and are all that an evaluation needs.
PLAYERS = ("attacker", "judge", "defender")
SERVICES = (*PLAYERS, "learner", "coordinator")
