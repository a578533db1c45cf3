"""How good the default models are, and how long they take to find."""
