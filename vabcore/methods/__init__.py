"""The interface of a segmentation method, and the lookup of each by name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol

from vabcore.motion.analysis import FlowConfig, FrameAnalysis
from vabcore.propagation.propagator import Propagator
from vabcore.propagation.segmentation import Segmentation
from vabcore.settings import Clip, Settings


class Segmenter(Protocol):
    """Segments a shot automatically. It ignores hints, and needs no full-size pixels."""

    proxy_area: int  # frames are downscaled to this many pixels, and never enlarged
    flow_config: FlowConfig | None  # None if it needs no flows in its `FrameAnalysis`
    delay: int  # the most frames that it reads beyond the one that it yields next
    history: int  # the earlier frames that noticeably affect a result: a range's leading handle

    def segment_shot(self, analyses: Iterator[FrameAnalysis]) -> Iterator[Segmentation]:
        """Yield one result for each frame, in order. No shot may affect another."""
        ...


class Refiner(Protocol):
    """Refines a segmenter's results into named objects, with a model. It ignores hints."""

    delay: int
    history: int

    def load_models(self) -> object:
        """Download and load the models, once for the process."""
        ...

    def get_class_names(self) -> Sequence[str]: ...

    def create_propagator(self, memory_budget: int) -> Propagator:
        """The same model, for hints. It may cache up to `memory_budget` bytes."""
        ...

    def refine_shot(self, segmentations: Iterator[Segmentation]) -> Iterator[Segmentation]: ...


@dataclass(frozen=True)
class Method:
    segmenter: Segmenter
    refiner: Refiner | None = None


def create_method(settings: Settings, clip: Clip) -> Method:
    """Call the method's own `create_method`, which is cheap and loads no model."""
    module = import_module(f"vabcore.methods.{settings.method}.segmenter")
    method: Method = module.create_method(settings, clip)
    return method
