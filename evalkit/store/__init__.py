"""What is kept on disk: the data store, and the run folder."""
