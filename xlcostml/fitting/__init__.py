"""The use cases that every interface shares: options, model specs, fitted models, their cache, summaries."""
