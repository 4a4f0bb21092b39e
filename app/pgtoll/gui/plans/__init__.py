"""The plan form."""
