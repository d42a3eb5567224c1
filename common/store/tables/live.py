"""What is kept of live traffic."""
