//! A DAG of weighted tasks, run longest remaining path first.
