"""The quic command."""
