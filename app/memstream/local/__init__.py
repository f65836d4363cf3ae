"""Fetches and supervises Kafka, Postgres and Ollama on one machine."""
