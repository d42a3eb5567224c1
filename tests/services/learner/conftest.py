from tests.tiny_training import learner_of, tiny_settings

__all__ = ["learner_of", "tiny_settings"]
