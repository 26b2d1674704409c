"""The reports, built from the blocks of `core.report`."""
