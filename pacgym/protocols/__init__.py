"""The games: messages, verifiers, honest provers, referees and guarantees."""
