"""Every figure, read back from its artists and compared with its table."""

import pytest

pytest.register_assert_rewrite(
    *(f"{__name__}.{name}" for name in ("clinical", "clusters", "courses", "models", "reading"))
)
