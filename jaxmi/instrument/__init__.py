"""What a built device needs beside its decoder: intervals, flags, recalibration and an export."""
