"""Shells on this computer and over SSH, and the jobs that run in them."""
