"""The only code that talks to clusters."""
