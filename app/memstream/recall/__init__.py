"""From a request to a prompt-ready context."""
