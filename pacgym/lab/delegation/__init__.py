"""Real delegation: a claim from one table, checked against another."""
