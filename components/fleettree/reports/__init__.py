"""Plans and trees as text, JSON and Markdown."""
