"""The parts of the faults benchmark."""
