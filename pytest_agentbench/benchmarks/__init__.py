"""The benchmarks, and how any one of them is asked for a workspace, an answer and a grade.

Each built-in benchmark is a subpackage whose ``LISTINGS`` name its variants.
"""
