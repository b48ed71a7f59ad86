"""What `coverage` and `significance` share: all but their options and their verifiers."""
