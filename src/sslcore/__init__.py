"""The numerical core of sslkit: arrays in, frozen results out. It is not a public API."""
