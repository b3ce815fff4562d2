"""What a design is compared with: baselines, limits, and autodiff for its gradient."""
