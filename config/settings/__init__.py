"""Django settings, one file per concern. Users set them through `ONCELY_*` variables."""

import django_stubs_ext

from config.settings.api import *  # noqa: F403
from config.settings.assurance import *  # noqa: F403
from config.settings.broker import *  # noqa: F403
from config.settings.callbacks import *  # noqa: F403
from config.settings.console import *  # noqa: F403
from config.settings.core import *  # noqa: F403
from config.settings.database import *  # noqa: F403
from config.settings.observability import *  # noqa: F403
from config.settings.recovery import *  # noqa: F403
from config.settings.signin import *  # noqa: F403
from config.settings.tenants import *  # noqa: F403
from config.settings.web import *  # noqa: F403

# Lets Django's classes take the type arguments that mypy needs.
django_stubs_ext.monkeypatch()
