"""The benchmark's tasks, and the score of one prover on one of them."""
