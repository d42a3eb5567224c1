"""A team's keyword list beside the defender, under the same attack."""
