"""The modeler's HTTP API, by which a lender's own systems ask for decisions and hand-off links."""
