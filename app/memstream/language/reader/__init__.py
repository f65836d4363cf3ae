"""The reader: a small learned model that marks what each clause of a message says."""
