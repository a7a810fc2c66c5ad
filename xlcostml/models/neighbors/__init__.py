"""Distance-based methods: nearest neighbors and clustering."""
