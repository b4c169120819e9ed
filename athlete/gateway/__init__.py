"""Everything between a channel and a runtime: intake, queues, gates, commands and delivery."""
