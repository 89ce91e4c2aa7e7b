"""Loads compiled programs, and calls them through the runtime's C API."""
