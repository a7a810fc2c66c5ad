"""Training sets, encoding, functional forms and splitters."""
