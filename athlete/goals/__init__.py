"""At the edge: goals, their ledger and task board, and the agents that work on them."""
