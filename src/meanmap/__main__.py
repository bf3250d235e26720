"""`python -m meanmap` is the command."""

from meanmap.cli import main

main()
