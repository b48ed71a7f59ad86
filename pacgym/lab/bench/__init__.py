"""The benchmark: a prover's scores over all tasks, seeds and budgets."""
