"""The models, loaded and ready for frames."""

import gc
import logging
from dataclasses import dataclass

from quic_ros.captioning.calibration import Calibration
from quic_ros.captioning.options import Options
from quic_ros.captioning.scene import Checker, Scene
from quic_ros.errors import ModelError
from quic_ros.frames import Frame
from quic_ros.models.loading import load_matcher, load_writer
from quic_ros.models.source import Source
from quic_ros.models.writer import Writer
from quic_ros.runtime import choose

_log = logging.getLogger(__name__)


@dataclass
class Captioner:
    """Use it, and its scenes, from one thread at a time."""

    writer: Writer | None  # None once closed
    checker: Checker | None  # None for the paper's method
    runtime: str

    @classmethod
    def load(
        cls, options: Options | None = None, calibration: Calibration | None = None
    ) -> "Captioner":
        """Download and compile what is not cached yet, with progress on standard error."""
        options = options or Options()
        runtime = choose(options.runtime)
        _log.info("Runtime %s: %s", runtime.name, runtime.reason)
        model = Source.find(options.model)
        if model.family is None and options.runtime not in ("auto", "torch"):
            raise ModelError(
                f"{model.name} runs only through transformers, not on runtime {options.runtime}."
            )
        checker = None
        if options.method == "check":
            matcher = Source.find(options.matcher)
            calibration = calibration or Calibration.choose(
                options.calibration, matcher.name, model.name
            )
            if not calibration.both:
                _log.info("%s has no calibration, so the match score alone checks.", model.name)
            checker = Checker(load_matcher(matcher, runtime), calibration, options.threshold)
        if model.family is None:
            _log.info("%s is not compiled; it runs in transformers.", model.name)
        return cls(load_writer(model, runtime), checker, runtime.name)

    def look(self, frame: Frame) -> Scene:
        """A scene to ask about. Raises FrameError if the frame is black or misfits its camera."""
        if self.writer is None:
            raise ModelError("The captioner is closed.")
        frame.check()
        return Scene(frame, self.writer, self.checker)

    def close(self) -> None:
        """Let go of the models. Their memory is freed once their scenes are dropped too."""
        self.writer = self.checker = None
        gc.collect()
