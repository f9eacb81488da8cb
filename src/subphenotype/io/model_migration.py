"""Manifests of earlier model file formats, rewritten in the current one."""

from typing import Any

# Format 1's names, and format 2's for the same things. Nothing else differs.
_CLASSES = {
    "Agreed": "FittedConsensus",
    "Form": "GaussianDesign",
    "Portrait": "TrainingSummary",
    "Taming": "Winsorization",
    "Yardstick": "DevianceScale",
}
_FIELDS = {("Model", "portrait"): "training_summary"}


def from_format_1(node: Any) -> Any:
    """An encoded value of format 1, as format 2 has it."""
    match node:
        case list():
            return [from_format_1(item) for item in node]
        case {"entries": dict(entries)}:
            return {"entries": {key: from_format_1(item) for key, item in entries.items()}}
        case {"class": str(key), "fields": dict(saved)}:
            fields = {
                _FIELDS.get((key, name), name): from_format_1(value)
                for name, value in saved.items()
            }
            return {"class": _CLASSES.get(key, key), "fields": fields}
    return node
