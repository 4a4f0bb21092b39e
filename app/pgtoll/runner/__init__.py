"""The process that carries out one experiment."""
