"""Naming the clusters of a saved model."""

from os import PathLike, fspath
from pathlib import Path

from subphenotype.core.names import Naming
from subphenotype.io.checksums import rewriting
from subphenotype.io.model_file import load
from subphenotype.io.results_folder import model_files
from subphenotype.model.base import Model


def rename(path: str | PathLike[str], names: Naming) -> dict[Path, Model]:
    """Rewrite a saved model with names for its clusters, as ``subphenotype rename`` does.

    In a results folder, the exact model and its shareable imitation both get them. To name the
    clusters in the report too, use :meth:`Study.rename` and write the study again.

    Parameters
    ----------
    path : str or path
        A model's .zip file, or a results folder for its first solution.
    names : dict, str or sequence of str
        By cluster number, as in ``{1: "Inflamed"}`` or ``"1=Inflamed"``. Empty text removes a name.

    Returns
    -------
    dict of Model
        Each model as it now is, by the file that was rewritten.
    """
    renamed = {file: load(file).rename(names) for file in model_files(fspath(path))}
    for file, model in renamed.items():
        with rewriting(file):
            model.save(file)
    return renamed
