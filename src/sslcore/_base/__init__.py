"""What every part of the core shares: types, threads, statuses and vector loops."""
