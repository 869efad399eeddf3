"""Measure a tree."""
