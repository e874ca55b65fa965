"""This package holds the plumbing on this machine: files, text, processes, git, the cache and secrets."""
