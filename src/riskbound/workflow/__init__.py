"""From a table to a certified model, and from a model to a table of predictions: the work behind the commands."""
