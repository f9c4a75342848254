"""The kinds of cell. Each holds all that one job's result depends on."""
