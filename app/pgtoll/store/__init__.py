"""The SQLite database: the only channel between the window and a runner."""
