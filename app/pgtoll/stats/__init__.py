"""Pure statistics: numbers to numbers."""
