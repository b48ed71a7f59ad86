"""How an audit spends its trials among attacks and populations."""
