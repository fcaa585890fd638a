"""One function per command: read, compute, write."""
