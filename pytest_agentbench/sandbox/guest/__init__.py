"""The guest is the program that runs inside a sandbox, as its first process, and carries out the host's requests.

Its source is sent over standard input, so it may import only the standard library and its siblings. Every
workspace waits for its imports, so it does without ``typing``, and imports what few need where they need it.
"""
