"""The judge that reads through a language model."""
