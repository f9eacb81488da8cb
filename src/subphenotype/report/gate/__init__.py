"""The disclosure gate, which everything written outside ``patient-level/`` passes."""
