"""Reversible changes to a target, a module for each kind."""
