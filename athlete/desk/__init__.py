"""At the edge: the archive, memory and routines."""
