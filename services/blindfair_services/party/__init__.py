"""What the modeler and the regulator do alike: storage, the ledger, the link and the jobs."""
