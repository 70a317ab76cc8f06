"""The papers' formulas written the plain way: the tests' oracle and the benchmarks' baseline."""
