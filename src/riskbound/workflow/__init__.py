"""The work behind the commands: from a table to a certified model, and from a model to predictions."""
