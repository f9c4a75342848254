"""The `pointtransfer` command."""
