"""The one entry for settings."""

from athlete.config.load import load_settings, user_config_folder
from athlete.config.settings import Settings

__all__ = ["Settings", "load_settings", "user_config_folder"]
