"""The attacker that writes through a language model."""
