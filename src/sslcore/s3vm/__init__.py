"""Semi-supervised SVMs: one problem, and the optimisers of its non-convex objective."""
