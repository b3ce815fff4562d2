"""The ways of finding a design. Each yields candidates for the judge."""
