"""The sections of the speed benchmark. Each measures its own baseline, so its ratios are from one run."""
