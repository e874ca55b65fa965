"""These modules run inside a task's sandbox, where there may be nothing but Python 3.9.

The host sends each as source, so it may import only the standard library.
"""
