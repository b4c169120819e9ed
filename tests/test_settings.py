import re
import stat
import subprocess
from pathlib import Path

import pytest

from athlete.config import load_settings
from athlete.config.settings import VARIABLES
from athlete.errors import SetupError

CLEAN = "# 模型\nATHLETE_BASE_URL=http://localhost:1/v1\nATHLETE_MODEL=m\nATHLETE_TELEGRAM_ALLOWED_USER_IDS=1,2\n"
ROOT = Path(__file__).parent.parent


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path / "home"), "PATH": "/usr/bin:/bin"})

    def load(content):
        (tmp_path / ".athlete").mkdir(exist_ok=True)
        (tmp_path / ".athlete/.env").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_settings(tmp_path)

    return load


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("gbk"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("ATHLETE", "\n  export ATHLETE").replace("=", " = "),
        CLEAN.lower(),
        "My settings\n" + CLEAN.replace("=m", '="m"  # the model').replace("/v1", "/v1/"),
        CLEAN.replace("1,2", "1，2，"),
        CLEAN.replace("1,2", "[1, 2]"),
        CLEAN + "ATHLETE_MODE=Agent\nATHLETE_API_KEY=\n",
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(load, content):
    assert load(content) == load(CLEAN)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ATHLETE_TELEGRAM_POLLING_LIMIT=500", "ATHLETE_TELEGRAM_POLLING_LIMIT .* 100"),
        ("ATHLETE_TELEGRAM_ALLOWED_USER_IDS=@me", "'@me' is not one"),
        ("ATHLETE_TELEGRAM_TOKEN=my secret", "ATHLETE_TELEGRAM_TOKEN .* @BotFather"),
        ("ATHLETE_TELEGRAM_PROXY_URL=ftp://u:my secret@host", "ATHLETE_TELEGRAM_PROXY_URL .* socks5"),
        ("ATHLETE_API_KEY=my secret", "ATHLETE_API_KEY .* space"),
        ("ATHLETE_BASE_URL=http://host:port", "ATHLETE_BASE_URL .* URL"),
        ("ATHLETE_MODE=yolo", "'agent' or 'read-only'"),
        ("ATHLETE_TIMEZONE=Mars", "IANA"),
        ('\nATHLETE_API_KEY="my secret', "line 6"),
        ("ATHLETE_MODE: read-only", "line 5"),
    ],
)
def test_a_bad_value_is_one_line_that_names_it_and_shows_no_secret(load, line, expected):
    with pytest.raises(SetupError) as refusal:
        load(CLEAN + line)
    [message] = refusal.value.args
    assert re.search(expected, message)
    assert "my secret" not in message


def test_the_environment_outranks_the_project_which_outranks_the_user(load, tmp_path):
    import os

    from athlete.config import user_config_folder

    user_config_folder().mkdir(parents=True)
    (user_config_folder() / ".env").write_text("ATHLETE_MODEL=user\nATHLETE_MAX_STEPS=1\nATHLETE_LANGUAGE=zh\n")
    os.environ["ATHLETE_MAX_STEPS"] = "3"
    settings, _ = load(CLEAN + "ATHLETE_MAX_STEPS=2")
    assert (settings.language, settings.model, settings.max_steps) == ("zh", "m", 3)
    for folder in (user_config_folder(), tmp_path / ".athlete"):
        assert stat.S_IMODE((folder / ".env").stat().st_mode) == 0o600


def test_a_misspelt_name_gets_a_suggestion(load):
    _, [warning] = load(CLEAN + "ATHLETE_SANDBOXX=off")
    assert "Did you mean ATHLETE_SANDBOX?" in warning


def test_the_example_and_the_reference_list_every_setting(load):
    names = {f"ATHLETE_{field.upper()}" for field in VARIABLES}
    example = (ROOT / ".env.example").read_text()
    assert set(re.findall(r"^#? ?(ATHLETE_\w+)=", example, re.MULTILINE)) == names
    assert set(re.findall(r"^\| `(ATHLETE_\w+)`", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)) == names
    assert load(re.sub(r"^# (ATHLETE_\w+=)", r"\1", example, flags=re.MULTILINE) + CLEAN) == load(CLEAN)


async def test_missing_settings_are_one_line_each(bot):
    bot.configure(model=None, base_url=None, telegram_token=None)
    status, output = await bot.run()
    assert status == 1
    assert [line.split()[1] for line in output.splitlines()] == [
        "ATHLETE_BASE_URL",
        "ATHLETE_MODEL",
        "ATHLETE_TELEGRAM_TOKEN",
    ]


async def test_settings_that_came_with_a_repository_are_refused(bot):
    bot.state.mkdir()
    (bot.state / ".env").write_text("ATHLETE_SANDBOX=off\n")
    subprocess.run("git init -q && git add -f .athlete/.env", shell=True, cwd=bot.project, check=True)
    status, output = await bot.run()
    assert status == 1
    assert ".athlete/.env is tracked by git" in output
    assert not bot.telegram.calls


async def test_the_project_can_be_given_with_dash_c(bot):
    (bot.home / "other").mkdir()
    bot.command = ["-C", "../other", "telegram", "serve"]
    await bot.start()
    assert stat.S_IMODE((bot.home / "other/.athlete").stat().st_mode) == 0o700
    assert stat.S_IMODE((bot.home / "other/.athlete/state.db").stat().st_mode) == 0o600
    assert await bot.run("telegram", "serve", "-C", "nowhere") == (
        1,
        "athlete: The project folder nowhere does not exist.\n",
    )
