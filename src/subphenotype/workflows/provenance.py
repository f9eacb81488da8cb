"""What a results folder keeps so that ``run`` can make it again."""

import platform
from collections.abc import Callable
from dataclasses import fields, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from subphenotype.io.locations import Locations
from subphenotype.io.results_folder import PATIENT_LEVEL, STUDY, private_folder, read_summary
from subphenotype.workflows.copies import keep_cohort, keep_validation
from subphenotype.workflows.evaluate import Evaluation
from subphenotype.workflows.flow import points_to_patients
from subphenotype.workflows.options import VALIDATE, Options
from subphenotype.workflows.running import PACKAGES
from subphenotype.workflows.settings import Settings
from subphenotype.workflows.study import Study
from subphenotype.workflows.study_file import study_text, where_text
from subphenotype.workflows.validation import Validation

_WHERE = "where.toml"


def record(
    study: Study | Evaluation, settings: Settings | None, draft: Path, folder: Path, part: str = ""
) -> Settings:
    """Write the study file into ``draft``, which is to become ``folder``, and give its settings.

    Without ``settings`` no file is known to hold the cohort, so the folder keeps a copy of it.
    For a further cohort, these are its own folders, and ``part`` is their place in the study's.
    """
    if isinstance(study, Validation):
        given = settings or keep_validation(study, draft, folder)
        resolved = replace(given, **{name: getattr(study.options, name) for name in VALIDATE})
    else:
        given = settings or keep_cohort(study, draft, folder)
        names = next((solution.partition.names for solution in study.solutions), ())
        resolved = replace(
            given,
            **{field.name: getattr(study.options, field.name) for field in fields(Options)},
            names={at: name for at, name in enumerate(names, 1) if name},
        )
    private = {at: f"{PATIENT_LEVEL}/{at}/{_WHERE}" for at in given.cohorts}
    private = {at: file for at, file in private.items() if (draft / file).exists()}
    if any(points_to_patients(condition, study.cohort) for condition in given.where):
        (draft / PATIENT_LEVEL / _WHERE).write_text(where_text(given), encoding="utf-8")
        private[""] = f"{private_folder(part)}/{_WHERE}"
    locations = Locations(folder, private_folder(part))
    text = study_text(resolved, locations, private)
    locations.save(draft / PATIENT_LEVEL)
    (draft / STUDY).write_text(text, encoding="utf-8", errors="replace")
    return resolved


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


def changed_inputs(settings: Settings, folder: Path) -> list[str]:
    """The study's files that are not those which made ``folder``, if it is a results folder."""
    match read_summary(folder):
        case {"provenance": {"inputs": dict(then)}}:
            now = provenance(settings, settings.digests.get)["inputs"]
            return [now[name]["file"] for name in now if now[name] != then.get(name, now[name])]
    return []
