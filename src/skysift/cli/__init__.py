"""The command line: one thin module per job, which parses, calls the library and prints."""
