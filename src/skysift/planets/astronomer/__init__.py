"""The virtual astronomer: propose a signal, fit it, weigh it, and go round again."""
