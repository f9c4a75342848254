"""Third-party engines behind the contracts of the built-in ones. Import them through `engines`."""
