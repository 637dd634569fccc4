"""Check what users pass, and turn it into what the engine takes."""
