"""Kafka: the Faust adapter, the stages and replay."""
