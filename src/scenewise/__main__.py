"""`python -m scenewise`."""

from scenewise.cli.main import main

main()
