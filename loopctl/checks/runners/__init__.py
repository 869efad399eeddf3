"""Finer results from a `run` check: one file for each test runner and each format."""
