"""Comparisons, trends and descriptions of charts."""
