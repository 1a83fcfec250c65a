"""Reading users' tables, in any format and layout. `benchmarks.Table` and `systems.Recorded` share it."""
