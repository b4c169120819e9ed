"""What runs a turn. The gateway knows only the contract."""
