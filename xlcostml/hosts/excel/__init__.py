"""The Excel host: the add-in's VBA, its builder, and the engine's side of the COM bridge."""
