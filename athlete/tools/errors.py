"""A tool's failure, which goes back to the model and never ends the turn."""

import logging
import sqlite3

from athlete.errors import Refused

log = logging.getLogger(__name__)


class ToolError(Exception):
    def __init__(self, code: str, problem: str, hint: str) -> None:
        super().__init__(f"Error {code}: {problem}\nHint: {hint}")
        self.code = code
        self.problem = problem


def as_tool_error(error: Exception, tool: str) -> ToolError:
    match error:
        case ToolError():
            return error
        case Refused():
            return ToolError("REFUSED", str(error), "Change the call, or tell the user.")
        case OSError():
            code = "NOT_FOUND" if isinstance(error, FileNotFoundError) else "OS_ERROR"
            return ToolError(code, f"{error.strerror}: {error.filename}", "Check the path.")
        case sqlite3.Error():
            raise error  # nothing can be recorded, so the turn must not go on
    log.error("the tool %s failed", tool, exc_info=error)
    return ToolError("TOOL_FAILED", f"{type(error).__name__}: {error}", "Try another way.")
