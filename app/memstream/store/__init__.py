"""Postgres. Every statement lives in the sql folder."""
