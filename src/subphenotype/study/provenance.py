"""What a results folder keeps so that ``run`` can make it again."""

import platform
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from subphenotype.core.errors import listing
from subphenotype.data.cohort import Cohort
from subphenotype.data.parsing.spelling import fold
from subphenotype.io.locations import Locations
from subphenotype.io.results_folder import PATIENT_LEVEL, STUDY, private_folder, read_summary
from subphenotype.study.config.settings import Settings
from subphenotype.study.config.study_file import PRIVATE_OPTIONS, WhereFile, study_text, where_text
from subphenotype.study.execution import PACKAGES
from subphenotype.study.study import Study

_WHERE = "where.toml"


def record(
    study: Study,
    settings: Settings | None,
    draft: Path,
    folder: Path,
    part: str,
    texts: frozenset[str],
) -> Settings:
    """Write the study file into ``draft``, which is to become ``folder``, and give its settings.

    If no ``settings`` name a file that holds the cohort, the folder keeps a copy of it.
    For a further cohort, these are its own folders, and ``part`` is their place in the study's.
    An option that names one of the private ``texts`` is kept under ``patient-level/``.
    """
    given = settings
    if given is None or not given.data:
        kept = study.source.keep_inputs(study, draft, folder)
        given = kept.with_cohorts(given.cohorts) if given else kept
    resolved = study.source.record(study, given)
    private = {}
    for at, other in study.validations.items():
        if own := given.cohorts.get(at):
            kind, name = at.split("/")
            named = getattr(given, kind)[name]  # it takes the rest from the study
            if options := [n for n in _private_options(own, other.cohort, texts) if n in named]:
                file = f"{PATIENT_LEVEL}/{at}/{_WHERE}"
                if options != _private_options(own, other.cohort, texts):
                    file = f"{PATIENT_LEVEL}/{at}/own_{_WHERE}"
                (draft / file).write_text(where_text(own, options), encoding="utf-8")
                private[at] = WhereFile(file, options)
    if options := _private_options(given, study.cohort, texts):
        (draft / PATIENT_LEVEL / _WHERE).write_text(where_text(given, options), encoding="utf-8")
        private[""] = WhereFile(f"{private_folder(part)}/{_WHERE}", options)
    locations = Locations(folder, private_folder(part))
    text = study_text(resolved, locations, private)
    locations.save(draft / PATIENT_LEVEL)
    (draft / STUDY).write_text(text, encoding="utf-8", errors="replace")
    return resolved


def _private_options(settings: Settings, cohort: Cohort, texts: frozenset[str]) -> list[str]:
    """Those whose values point to patients of the cohort, or name one of the private ``texts``."""

    def is_private(name: str) -> bool:
        value = getattr(settings, name)
        if name == "where":
            return bool(value and cohort.private_conditions)
        items = [value] if isinstance(value, str) else value or ()
        return any(text in fold(item) for item in items for text in texts)

    return list(filter(is_private, PRIVATE_OPTIONS))


def provenance(settings: Settings, digest: Callable[[str], str | None]) -> dict[str, Any]:
    """What was read, by its SHA-256, and the software that read it."""
    return {
        "inputs": {
            option: {"file": Path(path).name, "sha256": digest(path)}
            for option, path in settings.files.items()
        },
        "versions": {"python": platform.python_version(), **{n: version(n) for n in PACKAGES}},
        "platform": f"{platform.system()} {platform.machine()}",
        "seed": settings.seed,
        "settings": STUDY,
    }


def changed_inputs(settings: Settings, file: Path) -> str:
    """If ``file`` is a results folder's study file: which inputs have changed since, or ""."""
    match read_summary(file.parent) if file.name == STUDY else None:
        case {"provenance": {"inputs": dict(then)}}:
            now = provenance(settings, settings.digests.get)["inputs"]
            if names := [now[n]["file"] for n in now if now[n] != then.get(n, now[n])]:
                return f"{listing(names)} changed since that folder was made, so results may too."
    return ""
