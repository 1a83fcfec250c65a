"""One file for each thing that a user does. The command line and the Python API both call these."""
