"""From a model's files to the model."""

from quic_ros.errors import ModelError
from quic_ros.models.ofa import Ofa
from quic_ros.models.siglip import Siglip
from quic_ros.models.smolvlm import SmolVlm
from quic_ros.models.source import Source
from quic_ros.models.writer import Writer
from quic_ros.runtime import Runtime


def load_writer(source: Source, runtime: Runtime) -> Writer:
    if source.family == "smolvlm":
        return SmolVlm(runtime.load(source.recipe()))
    if source.family == "ofa":
        return Ofa(runtime.load(source.recipe()))
    if source.family is not None:
        raise ModelError(f"{source.name} is a {source.family} model, which writes no captions.")
    from quic_ros.models.adapter import Adapter

    return Adapter(source.path)


def load_matcher(source: Source, runtime: Runtime) -> Siglip:
    if source.family != "siglip":
        raise ModelError(f"The matcher must be a fixed-resolution SigLIP; {source.name} is not.")
    return Siglip(runtime.load(source.recipe()))
