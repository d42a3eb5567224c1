"""One module for each page, with its templates and words under the same name."""
