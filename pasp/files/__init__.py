"""Files of texts in, files of verdicts out."""
