"""Media in and out, batches, and the commands."""
