"""Transactions, measured by pgbench."""
