"""Writes a traced graph as IR of the graft dialect."""
