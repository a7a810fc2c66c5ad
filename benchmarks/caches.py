"""Cache invalidation, so that a timed call starts cold."""

from xlcostml.fitting.cache import MODEL_CACHE
from xlcostml.models.parametric.solvers import starts
from xlcostml.preprocessing import splitters
from xlcostml.tables import names
from xlcostml.tables.parsing import cells, tokens


def clear_caches() -> None:
    """Clear the caches of models, folds, starts and parsed text."""
    MODEL_CACHE.clear()
    for cached_function in (
        cells._parse_text_cell_cached,
        names.normalize_text,
        splitters.split_independent_rows,
        starts.draw_start_weights,
        tokens.stem_word,
        tokens.extract_terms,
    ):
        cached_function.cache_clear()
