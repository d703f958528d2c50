"""What the samplers need to know of a model element by element, read from its traced operations."""
