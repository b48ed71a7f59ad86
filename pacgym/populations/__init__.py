"""The true distributions: sampling and exact losses. They know no protocol."""
