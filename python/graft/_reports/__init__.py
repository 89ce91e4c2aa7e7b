"""Says what was compiled, and where a call spends its time."""
