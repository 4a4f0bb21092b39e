"""pgtoll measures what a change costs on your own PostgreSQL server."""

__version__ = "0.1.0"
__all__ = ["__version__"]
