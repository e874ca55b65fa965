"""Plumbing on this machine: starting programs, and running git."""
