"""Hypothesis settings and strategies shared by the property tests."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
naturals = st.integers(0, 10**7)
