"""The effects under which a prior of samples has an exact likelihood."""
