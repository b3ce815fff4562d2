"""From data to a design: propose, refine and choose."""
