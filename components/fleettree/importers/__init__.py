"""Other tools' files, read into the native model."""
