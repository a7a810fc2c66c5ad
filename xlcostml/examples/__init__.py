"""Paths of the bundled example tables. A Markdown file of the same name credits each one's source."""

from pathlib import Path

NUCLEAR_PLANTS = Path(__file__).with_name("nuclear_plants.csv")
