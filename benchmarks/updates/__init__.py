"""The parts of the `learner` benchmark."""
