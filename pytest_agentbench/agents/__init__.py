"""The kinds of agent that a user brings, and whose fault it is when one raises."""
