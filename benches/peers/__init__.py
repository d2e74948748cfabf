"""Times emend and its peers on the same weights, sentences and threads. See benches/run."""
