"""Skills in the Agent Skills format. The prompt has their names and descriptions, and `load_skill` the rest."""

from __future__ import annotations

import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from athlete.text import decode, one_line
from athlete.tools import disk
from athlete.tools.base import Context, Result, Tool
from athlete.tools.boundary import Boundary
from athlete.tools.errors import ToolError

MAX_BYTES = 2**20
MAX_LISTED_CHARS = 16_000
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)", re.DOTALL)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    folder: Path


def find(boundary: Boundary) -> tuple[dict[str, Skill], list[str]]:
    """By name, the project's before the user's, and what is wrong with each of the others."""
    skills: dict[str, Skill] = {}
    problems = []
    project = boundary.workspace.folder
    for place in (project / "skills", project / ".agents" / "skills", boundary.workspace.user_skills):
        for file in sorted(place.glob("*/[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]")) if os.path.isdir(place) else ():
            try:
                path = boundary.readable(str(file))
                status = path.stat()
                skill = _read(path, status.st_mtime_ns, status.st_size)
                skills.setdefault(skill.name, skill)
            except (OSError, ToolError, ValueError) as error:
                problems.append(
                    f"{boundary.workspace.shown(file)}: {one_line(getattr(error, 'problem', str(error)), 200)}"
                )
    return skills, problems


def listing(skills: dict[str, Skill]) -> str:
    if not skills:
        return ""
    share = max(MAX_LISTED_CHARS // len(skills), 60)
    lines = [one_line(f"- {skill.name}: {skill.description}", min(share, 1100)) for skill in skills.values()]
    return "\n".join(["Skills. When one fits the task, call load_skill first and follow it.", *lines])


@functools.lru_cache(1000)
def _read(path: Path, *_version: int) -> Skill:
    import yaml

    text = decode(disk.read(path, MAX_BYTES))[0].replace("\r\n", "\n").replace("\r", "\n")
    if not (match := _FRONT_MATTER.match(text)):
        raise ValueError("it does not start with front matter between two --- lines")
    # People write `description: Use when: …`, which is not YAML until it is quoted.
    source = re.sub(r"(?im)^(description:)[ \t]+(?=[^\"'|>\s].*: )", r"\1 >-\n  ", match[1].replace("\xa0", " "))
    try:
        loaded = yaml.load(source, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"its front matter is not YAML: {error}") from None
    fields = {key.lower(): value for key, value in loaded.items()} if isinstance(loaded, dict) else {}
    name, description = fields.get("name") or path.parent.name, fields.get("description")
    if not (isinstance(name, str) and isinstance(description, str) and description.strip()):
        raise ValueError("its front matter needs a name and a description")
    return Skill(one_line(name, 64), description, text[match.end() :].strip(), path.parent)


class LoadSkill(Tool):
    """Get a skill's instructions."""

    name = "load_skill"
    resumable = True

    skill: str = Field(alias="name")

    def summary(self) -> str:
        return self.skill

    async def run(self, context: Context) -> Result:
        skills = find(context.boundary)[0]
        if not (skill := skills.get(self.skill)):
            raise ToolError("UNKNOWN_SKILL", f"There is no skill {self.skill!r}.", f"Use one of: {', '.join(skills)}.")
        return Result(f"[The skill's own files are in {skill.folder}]\n{skill.body}")
