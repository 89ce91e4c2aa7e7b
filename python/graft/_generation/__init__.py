"""Generates tokens with a transformers model that Graft has compiled."""
