"""The process that holds the keys, the ledger and the loop. It never runs a model's code."""
