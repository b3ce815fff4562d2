"""A finished design, its figures and its saved form."""
