"""Methods that fit an equation."""
