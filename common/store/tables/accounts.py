"""The console's users."""
