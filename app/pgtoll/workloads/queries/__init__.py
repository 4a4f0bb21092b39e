"""Queries timed one by one: the 22 derived from TPC-H, and the user's own files."""
