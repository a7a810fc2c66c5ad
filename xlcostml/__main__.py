"""`python -m xlcostml`, for when the Scripts directory is not on PATH."""

from xlcostml.cli import main

main()
