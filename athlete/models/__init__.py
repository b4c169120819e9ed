"""Model APIs: one adapter each, on one transport. Nothing here knows of the agent."""
