"""Go templates, for other tools' files."""
