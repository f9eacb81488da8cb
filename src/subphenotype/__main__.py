"""``python -m subphenotype``."""

from subphenotype.cli.main import main

raise SystemExit(main())
