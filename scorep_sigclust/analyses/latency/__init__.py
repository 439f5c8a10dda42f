"""Memory latency from counters or a probe. Nothing is imported here, so a job loads only its part."""
