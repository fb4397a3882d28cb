# The console's parameters, at their defaults. docs/operator.md describes each.
/**:
  ros__parameters:
    address: 127.0.0.1
    port: 8360
    token: ""
    hosts: []
    stale_after: 2.0

    voice: en_US-ljspeech-medium
    rate: 1.0
    direction: words
