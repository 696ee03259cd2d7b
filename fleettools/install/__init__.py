"""Floor 7: wiring the tools into a machine, and out again."""
