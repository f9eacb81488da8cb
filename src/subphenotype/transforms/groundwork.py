"""Transforms learned once, for every pipeline that differs only in its clusterer."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from subphenotype.core.data import Data
from subphenotype.core.executor import Failure, run, spawn, tolerant
from subphenotype.core.method import Method
from subphenotype.core.model import Model
from subphenotype.core.training import Training
from subphenotype.transforms.chain import Chain
from subphenotype.transforms.pipeline import Pipeline
from subphenotype.transforms.transform import Mapping


def groundwork_key(method: Method) -> Hashable:
    """What is equal among the methods that can share their groundwork; ``None`` if it has none."""
    if not isinstance(method, Pipeline) or method.quantizes:
        return None
    return repr((method.transforms, method.missing)), method.clusterer.needs


@dataclass(frozen=True, eq=False)
class Groundwork:
    """Fitted ``mappings``, and the ``training`` patients as they leave them."""

    mappings: tuple[Mapping, ...]
    training: Training
    seed: int

    @classmethod
    def of(cls, pipeline: Pipeline, data: Data, seed: int) -> Self:
        training = Training.of(pipeline, data)
        mappings, seen = pipeline.prepare(training.patients, spawn(seed, 1)[0])
        return cls(mappings, replace(training, patients=seen), seed)

    def fit_each(self, pipelines: Sequence[Pipeline]) -> list[Model | Failure]:
        """What ``fit`` gives for each of ``pipelines``, which differ only in k."""
        own, ks = spawn(self.seed, 1)[0], [pipeline.k_setting for pipeline in pipelines]
        sweep = pipelines[0].clusterer.partitions(self.training.patients, ks, own)

        def fit(pipeline: Pipeline) -> Model:
            last = sweep.rule(pipeline.k_setting, own)
            model = Model.from_rule(pipeline, last, self.training, self.seed)
            return replace(model, rule=Chain(self.mappings, model.rule))

        return run(tolerant(fit), pipelines, jobs=None, title="Fitting", here=True)
