"""The parts of the `moderate` benchmark."""
