"""Long-term memory for chat assistants."""
