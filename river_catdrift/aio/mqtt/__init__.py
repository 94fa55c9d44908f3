"""The connection to a broker, and the source and the sink that use it."""
