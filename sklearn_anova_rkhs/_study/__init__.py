"""Any model under study: what wraps it, the law of its raw inputs, and how far it is trusted."""
