"""Traces a model ahead of time, with `torch.export`."""
