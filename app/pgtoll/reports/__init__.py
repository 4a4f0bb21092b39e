"""Charts, tables and documents for export."""
