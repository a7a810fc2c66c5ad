"""Read a table of production lots: a cost, and the units that each row covers."""
