"""What erasure and retention must remember."""
