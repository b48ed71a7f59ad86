"""Flawed verifiers made by rule, to train provers on and to test them on."""
