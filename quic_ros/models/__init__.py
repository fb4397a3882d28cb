"""The models: OFA, SmolVLM and any `transformers` captioner, and SigLIP.

A compiled family is a package. Its `__init__` is the host's side and needs no torch; `network`
has the PyTorch modules; `blueprint` reads a checkpoint and declares the graphs.
"""
