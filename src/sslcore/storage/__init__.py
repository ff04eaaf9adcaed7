"""How the core's fitted objects are stored, and what compiled code takes for granted of them."""
