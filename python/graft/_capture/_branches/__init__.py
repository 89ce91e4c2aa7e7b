"""Traces each path through branches on values, and merges the paths."""
