"""What happens to a measurement in a real device."""
