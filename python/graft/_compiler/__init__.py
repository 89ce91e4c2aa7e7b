"""Takes traces to an executable, by running `graft-compile`."""
