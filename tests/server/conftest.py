from contextlib import ExitStack, closing

import pytest
from served import database, serve


@pytest.fixture
def db(request, tmp_path):
    with database(getattr(request, "param", "sqlite"), tmp_path) as url:
        yield url


@pytest.fixture
def start(db):
    """Starts servers on the test's database, and stops them afterwards."""
    with ExitStack() as servers:
        yield lambda *arguments, **options: servers.enter_context(closing(serve(db, *arguments, **options)))
