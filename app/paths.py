"""Where the migrations, templates and static files are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries the three folders inside the package. A checkout has them at its top level.
_ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent

MIGRATIONS = _ROOT / "migrations"
STATIC = _ROOT / "static"
TEMPLATES = _ROOT / "templates"
