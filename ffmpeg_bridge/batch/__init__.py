"""Batches: planning, parallel execution, resumption and review of many clips."""
