"""Shells on this computer and over SSH, and the jobs that run in them."""

import warnings

# asyncssh names DSA's classes when it is imported, which says nothing about the user's keys.
warnings.filterwarnings("ignore", "DSA is deprecated")
