from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from athlete.events import Todo, Todos
from athlete.text import one_line
from athlete.tools.base import Context, Result, Tool


class Item(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    id: str
    text: str = Field(min_length=1)
    status: Literal["pending", "in_progress", "completed"]


class TodoWrite(Tool):
    """Replace your whole todo list, which the user sees. Keep it short: one item is enough for a small job. Mark an
    item completed only when it is, and drop one that no longer applies."""

    name = "todo_write"
    shows_itself = True
    resumable = True

    items: list[Item] = Field(max_length=100)

    async def run(self, context: Context) -> Result:
        todos = [Todo(item.id, context.secrets.mask(one_line(item.text, 500)), item.status) for item in self.items]
        context.set_todos(todos)
        context.listener.show(Todos(context.key, todos))
        still_open = sum(todo.status != "completed" for todo in todos)
        return Result(f"Saved. {still_open} of {len(todos)} open." if still_open else "Saved. No todo is open.")
