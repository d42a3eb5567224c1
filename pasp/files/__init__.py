"""Files of texts in, files of verdicts out."""

from pasp.files.moderating import moderate_file

__all__ = ["moderate_file"]
