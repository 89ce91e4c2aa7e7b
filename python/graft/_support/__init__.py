"""What every other package builds on: errors, paths, types and PyTorch's private API."""
