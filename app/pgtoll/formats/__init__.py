"""Pure conversions between text and values."""
