"""What a design is best at."""
