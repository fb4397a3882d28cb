"""The child process that holds Piper, which is GPL and so is kept out of ours.

It takes a voice's path and a pace. It reads one JSON string a line, and writes the sample rate,
then for each line a byte count and that many bytes of float32 samples. The numbers are 32-bit.
"""

import json
import os
import signal
import struct
import sys
from pathlib import Path


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # It ends when its parent closes the pipe.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
    import onnxruntime
    from piper import PiperConfig, PiperVoice, SynthesisConfig

    path, rate = sys.argv[1], float(sys.argv[2])
    config = PiperConfig.from_dict(json.loads(Path(f"{path}.json").read_bytes()))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(4, len(os.sched_getaffinity(0)))
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Cores are shared.
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    voice = PiperVoice(session, config)
    style = SynthesisConfig(length_scale=config.length_scale / rate)

    def send(number: int, data: bytes = b"") -> None:
        sys.stdout.buffer.write(struct.pack("=I", number) + data)
        sys.stdout.buffer.flush()

    send(config.sample_rate)
    for line in sys.stdin:
        chunks = voice.synthesize(json.loads(line), style)
        data = b"".join(chunk.audio_float_array.tobytes() for chunk in chunks)
        send(len(data), data)


if __name__ == "__main__":
    main()
