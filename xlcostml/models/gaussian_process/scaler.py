"""The scaling of design columns, which makes the process independent of every driver's unit."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from xlcostml.preprocessing.design import Design
from xlcostml.tables.types import BoolArray, FloatArray, IndexArray

# Added to each size's standard deviation in logs, so that a nearly constant size keeps a share of the prior.
MIN_LOG_SPREAD = 0.05


@dataclass(frozen=True, eq=False)
class InputScaler:
    """Scales design columns for the kernel. Two levels of a category are one standard deviation apart."""

    center: FloatArray
    scale: FloatArray
    driver_indexes: IndexArray
    is_number: BoolArray
    is_size: BoolArray
    is_year: BoolArray
    minima: FloatArray
    maxima: FloatArray

    @classmethod
    def from_design(cls, design: Design) -> "InputScaler":
        """Compute the scaling from the rows of `design`."""
        terms = design.terms
        runs = groupby(term.column_index for term in terms)
        driver_indexes = np.array([index for index, (_, run) in enumerate(runs) for _ in run], dtype=np.intp)
        widths = np.bincount(driver_indexes)[driver_indexes]
        is_number = np.array(
            [term.level_index is None and term.driver.kind != "flag" for term in terms], dtype=np.bool_
        )
        # Indicators are not standardized, so a rare level's effect is shrunk more.
        scale = np.where(is_number, design.column_scales * np.sqrt(widths), np.sqrt(np.minimum(widths, 2)))
        is_size = np.array([term.shift is not None for term in terms], dtype=np.bool_)
        is_year = np.array([term.driver.kind in ("year", "date") for term in terms], dtype=np.bool_)
        minima, maxima = design.matrix.min(axis=0), design.matrix.max(axis=0)
        return cls(design.column_means, scale, driver_indexes, is_number, is_size, is_year, minima, maxima)

    def transform(self, matrix: FloatArray) -> FloatArray:
        """Return `matrix` centered and scaled."""
        positions = matrix - self.center
        positions /= self.scale
        return positions

    def compute_excess(self, matrix: FloatArray) -> FloatArray:
        """Return how far each numeric entry of `matrix` lies outside the training range, in column units."""
        return np.asarray(np.abs(matrix - matrix.clip(self.minima, self.maxima)) * self.is_number)

    def compute_driver_shares(
        self, spread_exponent: float, category_share: float, year_share: float
    ) -> FloatArray:
        """Return each driver's share of a prior total. The parameters are described in `Priors`.

        A size that spans a wide ratio is likelier to matter than one that barely varies.
        """
        spreads = (self.scale + MIN_LOG_SPREAD) * self.is_size
        shares = np.where(self.is_number, np.where(self.is_year, year_share, 1.0), category_share)
        shares[self.is_size] = (spreads[self.is_size] / spreads.max(initial=0)) ** spread_exponent
        # The terms of one driver have equal shares.
        shares = np.bincount(self.driver_indexes, shares) / np.bincount(self.driver_indexes)
        return np.asarray(shares / shares.sum())
