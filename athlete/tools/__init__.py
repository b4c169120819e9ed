"""What the model can do: one file a tool, and the boundary that they all keep."""
