"""Teammates' git worktrees. Git runs where commands do, so inside the sandbox, and never commits to the user's branch.

A worktree starts from a snapshot of the project's files as they are, committed or not. Merging happens in the
worktree, and only a clean result is applied to the project's files.
"""

from __future__ import annotations

import asyncio
import os
import re
from pathlib import Path

from athlete.errors import Refused
from athlete.text import one_line
from athlete.tools.boundary import Boundary
from athlete.tools.shell.shell import Shell
from athlete.tools.toolbox import Toolbox
from athlete.tools.tree import WORKTREES

_PRELUDE = f"""
set -euo pipefail
top=$PWD; tree=$top/{WORKTREES}/$name; branch=athlete/$name; base=refs/athlete/base/$name
export GIT_AUTHOR_NAME=athlete GIT_AUTHOR_EMAIL=athlete@localhost
export GIT_COMMITTER_NAME=athlete GIT_COMMITTER_EMAIL=athlete@localhost
printf '%s\\n' __pycache__/ .pytest_cache/ node_modules/ .venv/ .athlete/ {WORKTREES}/ > "$TMPDIR/ignored"
git() {{ command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c commit.gpgsign=false -c gc.auto=0 \\
  -c core.quotepath=false -c core.excludesFile="$TMPDIR/ignored" "$@"; }}
snapshot() (  # of the project's files, on the parent $1 if there is one
  cd "$top"; export GIT_INDEX_FILE=$TMPDIR/index
  rm -f "$GIT_INDEX_FILE"; [ ! -f .git/index ] || cp -p .git/index "$GIT_INDEX_FILE"
  git add -A >&2 && git commit-tree -m "The project's files" ${{1:+-p "$1"}} "$(git write-tree)"
)
enter() {{ cd "$tree"; [ -f .git ] || {{ echo "It is no longer a worktree."; exit 1; }}; }}
discard() {{ cd "$top"; git worktree remove --force "$tree"
  git update-ref -d "refs/heads/$branch"; git update-ref -d "$base"; }}
"""
_CREATE = f"""
mkdir -p {WORKTREES}; echo '*' > {WORKTREES}/.gitignore
if ! git rev-parse -q --verify "refs/heads/$branch" >/dev/null; then
  start=$(snapshot "$(git rev-parse -q --verify HEAD)")
  git update-ref "$base" "$start"; git update-ref "refs/heads/$branch" "$start"
fi
git worktree add -q --force "$tree" "$branch"
"""
# Brings the project's files into the worktree. A conflict that git cannot mark inside its file gets a file beside it.
_SYNC = r"""
enter
unmerged() { git diff -z --name-only --diff-filter=U; }
unsettled() {
  unmerged | while IFS= read -r -d '' file; do
    if [ -e "$file.CONFLICT" ]; then echo "= $file (keep the right version, and delete $file.CONFLICT)"
    elif grep -qs -e '^<<<<<<< ' -- "$file"; then echo "= $file"; fi
  done
}
[ -z "$(unsettled)" ] || { unsettled; exit 3; }
git add -A; git commit -q --allow-empty -m "Work in $name"
now=$(snapshot "$(git rev-parse "$base")"); git update-ref "$base" "$now"
if ! said=$(git merge -q --no-edit --ff "$now" 2>&1); then
  unmerged | while IFS= read -r -d '' file; do
    grep -qs -e '^<<<<<<< ' -- "$file" || echo "The project changed this file too." > "$file.CONFLICT"
  done
  [ -n "$(unsettled)" ] || { echo "$said"; exit 1; }
  unsettled; exit 3
fi
"""
# No merge carries these, and removing the worktree would destroy them.
_NOTHING_STRAY = r"""
enter
stray=$({ git ls-files -o -i --exclude-standard --directory --no-empty-directory
  find . -mindepth 2 -name .git -prune; } |
  grep -Ev '(^|/)(__pycache__|\.[a-z]+_cache|\.hypothesis|node_modules|\.?venv)/' || true)
[ -z "$stray" ] || { echo "$stray" |
  sed 's/.*/= & (git does not track it: move it to the project, or delete it)/'; exit 3; }
"""
_APPLY = """
git diff-tree -r -p --binary "$now" HEAD > "$TMPDIR/patch"; git diff-tree -r --name-only "$now" HEAD | sed 's/^/= /'
cd "$top"; [ ! -s "$TMPDIR/patch" ] || git apply --whitespace=nowarn "$TMPDIR/patch"
discard
"""
_REMOVE = """
[ -z "$(git status --porcelain)" ] && git diff --quiet "$base" HEAD || exit 3
discard
"""


class Conflict(Refused):
    pass


class Worktrees:
    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self._project = toolbox.workspace.folder
        self._one_at_a_time = asyncio.Lock()

    def path(self, name: str) -> Path:
        if not re.fullmatch(r"[A-Za-z0-9][\w-]*", name, re.ASCII):
            raise Refused(f"{name!r} is not a worktree's name.")
        path = self._project / WORKTREES / name
        if Path(os.path.realpath(path)) != path:  # it is about to become someone's allowed root
            raise Refused(f"The worktree {name} is a link.")
        return path

    def names(self) -> list[str]:
        return sorted(path.parent.name for path in self._project.glob(f"{WORKTREES}/*/.git"))

    def require_repository(self) -> None:
        if not (self._project / ".git").is_dir():
            raise Refused("Teammates need the project folder to be the top of a git repository.")

    async def ensure(self, person: str, name: str, *, refresh: bool) -> Path:
        self.require_repository()
        if name not in self.names():
            await self._git(person, name, _CREATE)
        elif refresh:  # any conflict is then the teammate's to settle
            await self._git(person, name, _SYNC)
        return self.path(name)

    async def merge(self, person: str, name: str) -> list[str]:
        """Returns the files that it changed in the project. The worktree is then removed."""
        status, files = await self._git(person, self._known(name), _NOTHING_STRAY + _SYNC + _APPLY)
        if status:
            raise Conflict(f"Merging {name} met conflicts in: {one_line(', '.join(files), 500)}.")
        return files

    async def remove(self, person: str, name: str) -> bool:
        """False if it holds work that is not merged."""
        return not (await self._git(person, self._known(name), _NOTHING_STRAY + _REMOVE))[0]

    def _known(self, name: str) -> str:
        if name not in self.names():
            raise Refused(f"There is no worktree {name}. There are: {', '.join(self.names()) or 'none'}.")
        return name

    async def _git(self, person: str, name: str, script: str) -> tuple[int, list[str]]:
        """The status is 3 where something is in the way. Lines that start with `= ` name files."""
        self.path(name)
        toolbox = self._toolbox
        shell = Shell(Boundary(toolbox.workspace, person, f"worktrees-{name}"), toolbox.sandbox, toolbox.secrets)
        async with self._one_at_a_time:
            try:
                ran = await shell.run(
                    f"name={name}{_PRELUDE}{script}", 600, pipefail=True, read_only=False, outside_sandbox=False
                )
            finally:
                await shell.close()
        if ran.status not in (0, 3):
            raise Refused(f"git failed on the worktree {name}: {one_line(ran.output[-500:], 500)}")
        return ran.status, re.findall(r"(?m)^= (.*)", ran.output)
