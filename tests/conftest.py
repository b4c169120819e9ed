import functools
import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import settings

from tests.support.feishu_server import APP_SECRET
from tests.support.model_server import API_KEY
from tests.support.stage import Stage
from tests.support.telegram_server import TOKEN

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=200)
settings.load_profile("seeded")


@functools.cache
def sandbox_works():
    if sys.platform != "linux" or not shutil.which("bwrap"):
        return False
    trial = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    return subprocess.run(trial, capture_output=True).returncode == 0


@pytest.fixture
def channel():
    return "telegram"


@pytest.fixture
async def bot(tmp_path, channel):
    """Not started yet. Afterwards, whatever the test did, no secret has leaked and no request was malformed."""
    async with Stage(tmp_path, channel) as stage:
        stage.env["SSL_CERT_DIR"] = str(tmp_path / "no-certificates")  # loading the usual ones slows each start
        if not sandbox_works():  # tests of other things should not wait for approvals
            stage.configure(approvals="never")
        yield stage
    print(stage.log, *stage.platform.bubbles[-20:], sep="\n")
    assert not stage.model.flaws
    assert "Traceback" not in stage.log
    seen = stage.log + repr(stage.platform.bubbles) + repr([request.body for request in stage.model.requests])
    assert API_KEY not in seen
    assert APP_SECRET not in seen
    assert TOKEN.partition(":")[2] not in seen


@pytest.fixture
def sandboxed(bot):
    if not sandbox_works():
        assert not os.environ.get("REQUIRE_SANDBOX"), "bubblewrap does not work here"
        pytest.skip("bubblewrap does not work here")
    return bot


@pytest.fixture
def marker():
    """A number of seconds to sleep that no other process on the machine has on its command line."""
    return f"600.{int.from_bytes(os.urandom(4))}"
