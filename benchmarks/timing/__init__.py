"""The parts of `benchmarks.performance`."""
