"""Calling models: the providers, their wire formats and prices, and the budget. Every call goes through ``call.py``."""
