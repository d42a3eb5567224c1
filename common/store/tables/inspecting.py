"""What people ask of the loop, and say of its attacks."""
