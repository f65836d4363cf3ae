"""Everything that reads language: sentences, dates, terms, sameness and the reader. One of each."""
