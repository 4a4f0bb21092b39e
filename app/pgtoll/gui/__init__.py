"""The window. It uses services and value types, and holds no logic."""
