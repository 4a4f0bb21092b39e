"""The names of those details of a run that explain it. They are stored, so they never change."""

WAITS = "waits_us_per_transaction"
"""By wait event, as sampled from pg_stat_activity."""
STATEMENT_TIMES = "statements_us_per_transaction"
"""By statement, sampled likewise."""
RECORDED_TIMES = "recorded_statements_us_per_transaction"
"""By statement, from pg_stat_statements."""
COUNTS = "counts_per_transaction"
"""By name: buffers, blocks_read, rows_scanned, temp_bytes and wal_bytes."""
MACHINE_COUNTS = "machine_counts_per_transaction"
"""By name: switches, read_bytes and written_bytes."""
PLANS = "query_plans"
"""By statement, its generic plan."""
STATEMENT_LATENCIES = "statement_latencies_ms"
SCRIPT_LATENCIES = "script_latencies_ms"
BY_THE_USERS_TEXT = (STATEMENT_TIMES, RECORDED_TIMES, PLANS, STATEMENT_LATENCIES, SCRIPT_LATENCIES)
"""Those whose keys are statements or the names of scripts."""
MOST_ENTRIES = 20
"""How many of the largest waits or statements a run keeps."""
LIMITS = {"cpu": "CPU", "io": "I/O", "locks": "locks", "load_generator": "the load generator"}
"""The values of the detail `bound_by`, with their words."""
