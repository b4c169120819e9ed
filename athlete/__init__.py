"""A personal agent that you reach in a private chat."""
