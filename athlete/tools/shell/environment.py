"""The environment that commands get: only what programs need in order to work, and never a secret."""

from __future__ import annotations

import os
import re

from athlete.masking import Secrets

_NEEDED = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|TZ|LANG|LANGUAGE|LC_\w+|(HTTPS?|ALL|NO)_PROXY"
    r"|SSL_CERT_(FILE|DIR)|\w+_CA_BUNDLE|NODE_EXTRA_CA_CERTS|GIT_SSL_CAINFO|LD_LIBRARY_PATH|PKG_CONFIG_PATH"
    r"|VIRTUAL_ENV|PYENV_(ROOT|VERSION)|CONDA_PREFIX|(PIP|UV|NPM_CONFIG)_\w+|NVM_DIR|NODE_PATH"
    r"|(JAVA|CARGO|RUSTUP|VOLTA)_HOME|GO(ROOT|PATH|PROXY|FLAGS)"
    r"|SYSTEMROOT|COMSPEC|PATHEXT|USERPROFILE|(LOCAL)?APPDATA",
    re.IGNORECASE,
)
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|AUTH|KEY|CREDENTIAL", re.IGNORECASE)
_URL_WITH_LOGIN = re.compile(r"(^|://)[^/@\s]+@")
_UNATTENDED = {"TERM": "dumb", "NO_COLOR": "1", "PAGER": "cat", "GIT_TERMINAL_PROMPT": "0", "GIT_EDITOR": "true"}


def for_commands(secrets: Secrets) -> dict[str, str]:
    return _UNATTENDED | {
        name: value
        for name, value in os.environ.items()
        if _NEEDED.fullmatch(name)
        and not _SECRET_NAME.search(name)
        and not _URL_WITH_LOGIN.search(value)
        and not secrets.occur_in(os.fsencode(value))
    }
