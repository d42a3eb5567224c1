"""The range of a stored row's id."""

MAX_ID = 2**63 - 1
