"""A personal agent that you reach in a private chat."""

import sys

# httpx loads its own command line, with click, rich and pygments, wherever those are installed.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
