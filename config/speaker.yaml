# The speaker's parameters, at their defaults. docs/operator.md describes each.
/**:
  ros__parameters:
    voice: en_US-ljspeech-medium
    rate: 1.0
    direction: words
    device: default
