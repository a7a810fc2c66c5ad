"""Read-only diagnostics of an installation, with a remedy for each problem."""
