"""What the benchmarks share: data, installations, clients and the results file."""
