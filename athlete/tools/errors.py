"""A tool's failure, which goes back to the model and never ends the turn."""


class ToolError(Exception):
    def __init__(self, code: str, problem: str, hint: str) -> None:
        super().__init__(f"Error {code}: {problem}\nHint: {hint}")
        self.code = code
        self.problem = problem
