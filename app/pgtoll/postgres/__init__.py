"""A target's PostgreSQL: connections, data sets and the sandbox."""
