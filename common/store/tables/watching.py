"""The replicas that are at work."""
