"""Convert costs between the money of different years."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from xlcostml.errors import InputError

MoneyBasis = Literal["constant", "then-year"]

# Published outlay profiles are rounded to two or three digits.
SHARE_SUM_TOLERANCE = 0.002


@dataclass(frozen=True)
class PriceIndex:
    """Price levels by year. `name` says which index it is, for reports and error messages."""

    name: str
    raw_levels: Mapping[int, float]
    weighted_levels: Mapping[int, float] = field(default_factory=dict)
    # The yearly rate after the last listed year. None makes later years an error.
    extension_rate: float | None = None
    # The share of an appropriation that is spent in its own year and in each later one.
    outlay_shares: tuple[float, ...] = ()
    first_projected_year: int | None = None
    # A single rate applies to earlier years too.
    is_constant_rate: bool = False

    @classmethod
    def from_rate(cls, rate: float) -> "PriceIndex":
        """Return the index that grows by `rate` every year."""
        return cls(
            f"{100 * rate:.6g}% a year",
            {2000: 1.0},
            extension_rate=check_rate(rate, "index"),
            is_constant_rate=True,
        )

    def compute_factor(
        self,
        from_year: int,
        to_year: int,
        from_basis: MoneyBasis = "constant",
        to_basis: MoneyBasis = "constant",
    ) -> float:
        """Return the factor from money of `from_year` and `from_basis` to `to_year` and `to_basis`."""
        return self.compute_level(to_year, to_basis) / self.compute_level(from_year, from_basis)

    def compute_level(self, year: int, basis: MoneyBasis = "constant") -> float:
        """Return the price level of `year`. Then-year money uses the outlays, or else a weighted index."""
        if basis == "then-year" and self.outlay_shares:
            # The Navy's and Air Force's harmonic weighting.
            return 1 / sum(
                share / self._look_up_level(self.raw_levels, year + offset, "raw")
                for offset, share in enumerate(self.outlay_shares)
                if share
            )
        if basis == "then-year" and self.weighted_levels:
            return self._look_up_level(self.weighted_levels, year, "weighted")
        return self._look_up_level(self.raw_levels, year, "raw")

    def _look_up_level(self, levels: Mapping[int, float], year: int, kind: str) -> float:
        if year in levels:
            return levels[year]
        if len(levels) < 2 and self.weighted_levels:
            raise InputError(
                f"Money in constant {year} prices needs a raw index, but {self.name} is weighted. Add the "
                "raw column, or use from=then-year and to=then-year."
            )
        first_year, last_year = min(levels), max(levels)
        if self.extension_rate is not None and (year > last_year or self.is_constant_rate):
            return levels[last_year] * (1 + self.extension_rate) ** (year - last_year)
        name = f"The {kind} index" if self.weighted_levels else f"The index {self.name}"
        if year > last_year:
            raise InputError(
                f"{name} ends in {last_year}, but {year} is needed. Add the later years, or extend it with "
                "an option such as rate=0.02."
            )
        raise InputError(f"{name} covers {first_year} to {last_year}, and has no value for {year}. Add it.")


def check_rate(rate: float, name: str) -> float:
    """Return the yearly `rate`, or raise an error that names the parameter `name` if it is no fraction."""
    if not -1 < rate < 1:
        raise InputError(
            f"{name} is {rate:g}, but a yearly rate must be a fraction between -1 and 1. "
            f"For {rate:g}%, enter {rate / 100:g} or {rate:g}%."
        )
    return rate


def normalize_shares(shares: Sequence[float], name: str) -> tuple[float, ...]:
    """Return `shares`, which must sum to 1 or to 100, as fractions. `name` is the parameter."""
    total = sum(shares)
    if min(shares, default=0) < 0:
        raise InputError(f"{name} has the negative share {min(shares):g}. Use shares of 0 or more.")
    if all(abs(total / whole - 1) > SHARE_SUM_TOLERANCE for whole in (1, 100)):
        raise InputError(f"The shares in {name} sum to {total:.6g}. They must sum to 1, or to 100%.")
    return tuple(share / total for share in shares)
