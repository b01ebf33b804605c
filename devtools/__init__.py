"""Tools for working on tidemine. They are not part of the installed package."""
