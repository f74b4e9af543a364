//! The local stack that the tests, the demo and the benchmarks share.
