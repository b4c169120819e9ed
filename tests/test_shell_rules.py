"""How a command is judged before it runs."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from athlete.store import StateFolder
from athlete.tools.boundary import Workspace
from athlete.tools.shell import checks, confined, read_only
from athlete.tools.shell.syntax import Script


@pytest.mark.parametrize(
    "command",
    [
        "ls -la | head -5 && cat a.txt 2>/dev/null; pwd",
        "grep -rn 'a > b' . 2>&1 | sort | uniq -c",
        "git --no-pager log --oneline -5; git status; git branch -a",
        "find . -name '*.py' -type f",
        "sed -n '1,20p' a.txt",
        "awk -F, '{print $1}' a.csv",
        'for f in *.csv; do wc -l "$f"; done',
        'echo "$(pwd)" ${HOME}',
        "[ -f a ] && wc -l < a  # a comment",
        "python3 --version",
        'ls my\\ file\n\necho "two\n lines" |\n wc -l\n# the end\n',
    ],
)
def test_read_only(command):
    assert read_only.holds(Script(command))


@pytest.mark.parametrize(
    "command",
    [
        *("ls && rm x", "cat a > b", "cat a >> b", "ls &> b", "ls >& b", "cat <> b", "ls\nrm x", "ls & rm x"),
        *("echo $(rm x)", "echo `rm x`", 'echo "`rm x`"', "cat <(rm x)", "echo ${x:=$(rm x)}", "echo $((a[$(rm x)]))"),
        *("cat <<E\n$(rm x)\nE", "ls() { rm x; }; ls", "PATH=. ls", "for PATH in .; do ls; done", "./ls", "$CMD"),
        *(
            "find . -delete",
            "find . -exec rm {} +",
            "find . -del\\\nete",
            "find . '-delete'",
            "find . 2>/dev/null -delete",
        ),
        *("find . -{delete,print}", "find *", "find . $X", "sort -o b a", "sort -uob a", "sort --out=b a", "uniq a b"),
        *(
            "sed -i s/a/b/ f",
            "sed -n 'w b' a",
            "sed 's/a/b/w c' a",
            "sed 's/a/rm x/e' a",
            "awk 'BEGIN{system(\"rm x\")}'",
        ),
        *("awk '{print > \"b\"}' a", "git branch new", "git diff --output=b", "git -c core.pager=x log", "git stash"),
        *("rg --pre rm x", "env rm x", "xargs rm", "tee b", "date -s now", "test -v 'a[$(rm x)]'", "ls 'unclosed"),
        *("echo \\ #; touch x", "echo a\n\\touch x", "echo ==\nrm x", "grep -r a 0>/dev/null", 'grep "a"\\ b'),
        *("printf -v PATH .", "cat < /dev/tcp/localhost/1", "(" * 500 + "ls" + ")" * 500),
    ],
)
def test_not_read_only(command):
    assert not read_only.holds(Script(command))


_PARTS = ["ls", "cat a", "echo ", "touch made", "&&", ">made", "$(", "==", "\\ ", *"  ;|\n\n'\"\\)`#{}$<(&0"]


@given(st.lists(st.sampled_from(_PARTS), min_size=1, max_size=8).map("".join))
def test_bash_agrees_that_a_read_only_command_makes_no_file(tmp_path_factory, command):
    if read_only.holds(Script(command)):
        folder = tmp_path_factory.mktemp("run")
        subprocess.run(["bash", "-c", command], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
        assert not list(folder.iterdir())


@pytest.mark.parametrize(
    "command",
    [
        *("pytest -q", "python3 -m pytest | tail -5", ".venv/bin/pytest", "uv run ruff check .", "cd web && npm test"),
        *("npm run test:unit", "make", "make -j2 test", "cargo test 2>&1", "CI=1 timeout 60 go test ./...", "npx tsc"),
        *("pytest && echo ok", "pytest || exit 1", "set -e; pytest; echo ok", "pytest || { echo no; exit 1; }"),
        *("bash -c 'pytest'", "pytest; exit $?"),
    ],
)
def test_recognised_as_a_check(command):
    assert checks.is_check(Script(command), declared=False)


@pytest.mark.parametrize(
    "command",
    [
        *("true", "echo ok", ":", "exit 0", "ls", "ls -la | head -3", "pwd && date", "/bin/true", "python -c pass"),
        *("pytest || true", "pytest || echo failed", "pytest; true", "pytest\necho done", "pytest &", "! pytest"),
        *("pytest && echo ok || echo no", "(pytest || :)", "set +o pipefail; pytest | cat", "exit 0; pytest"),
        *("pytest --version", "echo pytest", "bash -c 'pytest || true'", "sh -c 'pytest | cat'", "touch a.py"),
        *("if pytest; then echo ok; fi", "python - <<E || true\nassert 0\nE", "trap 'exit 0' EXIT; pytest"),
        *("python a.py; ls a.py", "python a.py; cat out", "git status", "pytest -h", "tsc -v", "make -n test"),
        *("echo $(pytest)", "set -e; pytest && echo ok; echo done", "pytest || exit 0"),
    ],
)
def test_no_check_even_when_declared(command):
    assert not checks.is_check(Script(command), declared=True)


@pytest.mark.parametrize(
    "command",
    ["python a.py", "grep -q x a", "[ -s out.csv ]", "! grep -q x a", "python - <<'E'\nassert 1\nE", "make clean"],
)
def test_a_check_only_when_declared(command):
    assert checks.is_check(Script(command), declared=True)
    assert not checks.is_check(Script(command), declared=False)


@pytest.fixture
def is_confined(tmp_path):
    project = tmp_path / "project"
    for folder in ("src", ".git", "inner/.athlete"):
        (project / folder).mkdir(parents=True)
    (project / "src/a.py").touch()
    (project / "out.lnk").symlink_to(tmp_path)
    state = StateFolder.create(project)
    workspace = Workspace(project, (project,), False, state, (state.path,), ())
    return lambda command: read_only.holds(Script(command)) and confined.holds(Script(command), workspace)


@pytest.mark.parametrize(
    "command",
    [
        "ls -la",
        "cat src/a.py | wc -l",
        "grep -rn x src",
        "cd src && ls",
        "wc -l src/*.py",
        "git diff HEAD",
        "echo /etc",
    ],
)
def test_confined(is_confined, command):
    assert is_confined(command)


@pytest.mark.parametrize(
    "command",
    [
        *("cat /etc/passwd", "cat ../x", "cat src/../../x", "cat ~/x", "cat $HOME/x", "cat out.lnk/x", "cat *.lnk/x"),
        *("ls *.lnk", "cat < ../x", "cd .. && ls", "cd && ls", "cd out.lnk; ls", "cat .athlete/.env", "cat .ath*/.env"),
        *("cat .a'thl'ete/.env", "cat .ATHLETE/.env", "cat {.athlete,x}/.env", "grep -r KEY", "grep -r KEY .", "du"),
        *("grep -r -e KEY -A 3", "grep -r KEY inner", "grep -R x src", "grep -f/etc/passwd a", "grep --file=../x a"),
        *("find .", "find -name x", "find -L src", "ls -R", "diff -r src inner", "wc --files0-from=list", "echo /*"),
        *("env", "printenv", "ps e", "jq -n env", "awk 'BEGIN{getline x < \"/etc/passwd\"}'", "echo $(cat ../x)"),
        *("git grep --no-index KEY", "git ls-files -o", "cd src && git status", "git diff . /dev/null"),
    ],
)
def test_not_confined(is_confined, command):
    assert not is_confined(command)
