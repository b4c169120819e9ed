"""The clock that tests inject into the real process: the true time, plus the seconds in a file."""

import os
import time
from pathlib import Path

_true, _offset = time.time, Path(os.environ["CLOCK_OFFSET"])
time.time = lambda: _true() + float(_offset.read_text())
