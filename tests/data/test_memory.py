from types import SimpleNamespace

import psutil
import pytest

from subphenotype.core.limits import free_memory

V2 = "sys/fs/cgroup"
V1 = f"{V2}/memory"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 8_192_000),  # as on Windows, which has none of these files
        ({f"{V2}/memory.max": "max\n", f"{V2}/memory.current": "7"}, 8_192_000),
        (
            {
                f"{V2}/memory.max": "5000",
                f"{V2}/memory.current": "3000",
                f"{V2}/memory.stat": "anon 2500\ninactive_file 500\n",
            },
            2500,
        ),
        ({f"{V1}/memory.limit_in_bytes": "900", f"{V1}/memory.usage_in_bytes": "100"}, 800),
        ({"proc/self/cgroup": "0::/job/step\n", f"{V2}/job/memory.max": "700"}, 700),
        (
            {
                "proc/self/limits": "Max address space  4096 4096",
                "proc/self/status": "VmSize: 1 kB",
            },
            3072,
        ),
    ],
)
def test_the_tightest_limit_counts(files, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=8_192_000))
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert free_memory(tmp_path) == expected
