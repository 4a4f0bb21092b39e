"""Charts as plain values, which the window and the exports draw alike."""
