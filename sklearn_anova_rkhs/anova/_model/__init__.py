"""One output's fitted expansion."""
