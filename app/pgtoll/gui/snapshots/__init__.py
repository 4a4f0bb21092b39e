"""What a target looks like: one snapshot, its history, and all targets side by side."""
