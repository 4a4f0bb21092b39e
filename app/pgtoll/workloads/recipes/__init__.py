"""Workloads that are declared in files rather than in code."""
